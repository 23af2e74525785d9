"""Every job as a function. `ensemble` exports these, and each command calls one."""
