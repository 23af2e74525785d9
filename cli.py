from ensemble.commands import main

main()
