"""The few words that tell a journal's name from a person's or a title."""

import re

LINKING_WORDS = frozenset(
    """a an and at by for from in of on the to with d da das de dei del della der des di die do du
    e el en et fur für i l la le les und van voor y zur""".split()  # noqa: SIM905
)
ABBREVIATIONS = frozenset(
    """acad acc adv agric am amer anal angew annu antimicrob appl arch assoc astron astrophys
    bacteriol biochem biochim biol biomed bioorg biophys biotech biotechnol bot br brit bull
    cardiol chem chim chromatogr clin comm commun comp comput crit cryst crystallogr curr dev
    ecol endocrinol eng engl environ enzymol eur exp fed fiz gen genet geophys helv hum immun
    immunol ind infect inorg inst instrum int intern invest j jpn lett macromol mag mater math
    mech med metab meth microbiol mod mol molec nat natl neurochem neurol neurosci nuc nucl nutr
    oncol opin opt org organomet pathol pharm pharmacol phil philos phys physiol polym proc prog
    psychol rep res rev sci soc sov spectrosc stat struct surg symp syst technol theor ther
    toxicol trans vet virol z zh""".split()  # noqa: SIM905
)
JOURNAL_WORDS = ABBREVIATIONS | frozenset(
    """acta advances annalen annales annals applied archives biochemistry biology biotechnology
    bulletin cancer cell chemical chemistry clinical communications embo engineering european
    febs gene genes genetics genome genomics ieee immunology international journal lancet letters
    medical medicine methods molecular nature nucleic oncogene physica physical physics plos
    pnas proceedings research review reviews revista revue science sciences society tetrahedron
    the transactions trends vaccine virology zeitschrift""".split()  # noqa: SIM905
)

words_in = re.compile(r"[^\W\d_]+").findall


def has_journal_word(text: str) -> bool:
    """Single letters do not count, since they may be initials."""
    return any(len(word) > 1 and word in JOURNAL_WORDS for word in words_in(text.lower()))
