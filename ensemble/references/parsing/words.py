"""Word lists that distinguish a journal's name from an author's name or a title."""

import functools
import re

FUNCTION_WORDS = frozenset(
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

JOURNAL_FIRST_WORDS = frozenset(
    """abhandlungen acta annalen annales annals archiv archives archivos boletin bollettino bulletin
    ieee j jahrbuch journal memoires memoirs proc proceedings recueil revista revue rivista
    sitzungsberichte transactions zeitschrift zentralblatt
    бюллетень вестник доклады журнал известия труды успехи""".split()  # noqa: SIM905
)
"""Words that often start a journal's name, and hardly ever a title."""

# A dot after one of these does not end a title. Many are also surnames, so they are no evidence
# of a journal.
_MORE_ABBREVIATIONS = ABBREVIATIONS | frozenset(
    """acoust aerosp anat anorg antibiot astrol autom biomater biomech calcif carbohydr catal
    cer ceram circ condens corros dent detect diagn differ electrochem energ equip esthet exper
    fert funct gastroenterol geol geosci grav hortic hyg hypertens integr kristallogr lebensm
    mamm mar membr metall miner mutat naturforsch numer obstet occup ophthalmol
    orthop pediatr pestic photochem prev probab psychiatr rad reprod respir rheum roy semicond
    spectrom steril sust thromb transp vac vasc vib zool
    agr akad anim ann atmos aust behav ber braz can cell chin class colloid compos ges
    contemp cult deutsch dis discov dokl dyn econ educ electron embryol ent entomol epidemiol evol
    express fac geom gesch graph hist inf izv lab learn manag mar meas mem mon nano not oper part
    perspect philos plant process prod prof publ quant radiat rom russ scand sens sin stud supercond
    suppl surf synth tech teor theo top transplant trop univ usp wiss yad""".split()  # noqa: SIM905
)
_ABBREVIATED_ENDING = re.compile(r"(?:[^aeiou]ol|chem|phys|chim|sci|ogr|metr)\Z").search
_FULL_WORD_ENDING = re.compile(r"...(?:[aey]|[^aou]s|ing|ion|ment|ism|ed|um|ship|work)\Z").search

_LONGER_JOURNAL_WORDS = JOURNAL_WORDS - {"j", "z"}

has_word = re.compile(r"[^\W\d_]").search
words_in = re.compile(r"[^\W\d_]+").findall


@functools.lru_cache(2**16)
def is_abbreviation(word: str) -> bool:
    lower = word.lower()
    return lower in _MORE_ABBREVIATIONS or (word != lower and bool(_ABBREVIATED_ENDING(lower)))


def is_whole_word(word: str) -> bool:
    """True if the ending (`-ing`, `-ion`, `-y`...) shows that a word is not abbreviated."""
    return bool(_FULL_WORD_ENDING(word.lower())) and not is_abbreviation(word)


@functools.lru_cache(2**16)
def has_journal_word(text: str) -> bool:
    """True if a word is typical of journals' names, other than the initials `J` and `Z`."""
    return not _LONGER_JOURNAL_WORDS.isdisjoint(words_in(text.lower()))
