"""The English words that tiers are proposed from. Nouns are singular, and verbs plain."""

import re

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|[0-9]+")


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


READS = _set(
    "browse count describe download exist facet fetch find get history info inspect list lookup "
    "preview query read retrieve return scroll search show screenshot snapshot"
)
# A POST can also return goods, show a banner or download a model.
READS_EVEN_BY_POST = READS - _set("download fetch return show screenshot snapshot")
# These are never nouns, so a word before one only says what it is about, as in issueGetLabels.
SURELY_READS = _set("describe get retrieve")
# A summary that starts with one of these says what its name may leave in doubt.
SAYS_IT_READS = SURELY_READS | _set("check fetch list return search")
# These say how many, and not what is done.
QUANTIFIERS = _set("batch bulk multi")
# After a read word, as in findReplace, these still cast doubt on a POST.
REWRITES = _set("merge move replace set update")
CREATES = _set(
    "add append book buy clone copy create duplicate enqueue fork generate import insert invite "
    "issue make new order pay place publish purchase register reserve schedule send submit upload"
)
REMOVES = _set("clear delete destroy drop erase flush purge remove truncate wipe")
# These tell of an effect wherever they stand in a name.
EFFECTS = REMOVES | _set(
    "activate approve assign authorize buy cancel create deactivate deny disable disconnect edit "
    "enable execute generate insert invalidate kick kill login logout modify overwrite pay publish "
    "reboot regenerate reject rename reset restart restore revoke rotate send shutdown signin "
    "signout submit subscribe terminate uninstall unsubscribe upsert withdraw"
)
# These are often nouns, so they count only where no word says that it reads.
DOUBTFUL_EFFECTS = (CREATES | EFFECTS) | _set(
    "accept acknowledge apply archive ban block call capture change charge close commit complete "
    "confirm connect deploy end exchange exec fail grant indicate install join leave lock mark "
    "merge move notify open post push recover redeem refresh refund renew replace request resume "
    "retry run save set share start stop suspend sync toggle transfer trigger unlock update verify "
    "convert restrict unarchive unblock write"
)

# Money, even in a summary.
PAYMENTS = _set(
    "buy chargeback donate donation pay payment payout purchase refund remittance sell withdraw "
    "withdrawal"
)
MONEY = PAYMENTS | _set(
    "ach bill billing charge checkout credit debit deposit fund invoice loan money order payroll "
    "reversal subscription topup trade transaction transfer wallet"
)
AMOUNTS = _set("amount currency")
# These spend money if they take a price. A price alone may be a product's, or a cap on an SMS.
BOOKS = _set("book reserve")
# What people set limits on, search by and ask to have erased.
SUBJECTS = _set(
    "booking charge contact customer dispute invoice order patient payee payment payment_intent "
    "payout reservation shopper subscription ticket transaction transfer"
)
# Beside a word of version control, these have nothing to do with money.
VERSION_CONTROL = _set("branch git repo repository")
ALSO_OF_CODE = _set("checkout subscription transfer")

SECRETS = _set("apikey credential password secret token")
# Whoever reads one of these can sign in with it. Its words are joined by `_`.
CREDENTIAL = re.compile(
    r"(?<![a-z])(kube_?config|pass_?(word|phrase)|credential|key_?(store|tab)|t?otp|jwt|dsn"
    r"|connection_(string|ur[il])|(recovery|backup)_code"
    r"|(access|account|api|encryption|master|private|secret|signing|ssh)_key)(?![a-z])"
)
# These say who may come in, or have data sent out from then on.
ACCESS = _set("collaborator hook member membership protection visibility")
# So does an argument by one of these names.
GRANTS = _set("access_level acl password permission privilege")
CONTROL = (SECRETS | ACCESS) | _set(
    "access account acl admin auth authorization authorize certificate cluster firewall grant "
    "iam install key login logout mfa oauth owner peer permission policy privilege quota reboot "
    "recover restart restore revoke role shutdown signin signout sso sudo uninstall webhook "
    "destroy dns domain drop public purge transfer truncate usergroup wipe"
)
# Removing one of these removes all that it holds.
WHOLES = _set(
    "all backup bucket collection database db environment instance namespace org "
    "organization project repo repository server shard snapshot table team tenant volume workspace"
)
# Whatever is under one of these in a path shares its risk.
REALMS = _set("access acl admin billing credential iam invoice oauth payment permission role")
LIFECYCLE = REMOVES | _set("add ban create deactivate disable enable suspend update")

SHELLS = _set("bash eval exec interpreter powershell repl sandbox sh shell terminal zsh")
RUNS = _set("evaluate execute run start")
PROGRAMS = _set("cell cmd code command javascript js process program python script test")

SENDS = _set("announce broadcast dial forward invite notify publish reply send share tweet")
MESSAGES = _set(
    "call chat comment email fax invitation mail message mms notification participant sms"
)
RECIPIENTS = _set("bcc cc recipient to")
QUERIES = _set("cypher graphql mutation query script sql statement")


def spelt(text: str) -> list[str]:
    """`listSMSReplies_v2` gives list, sms, replies, v and 2."""
    text = re.sub(r"(?i)(log|sign|shut|top)[_ -]?(in|out|down|up)(?-i:(?![a-z]))", _joined, text)
    text = re.sub(r"(?<![A-Za-z])m(?=(get|search)\b)", "multi_", text)
    return [word.lower() for word in _WORD.findall(text)]


def words(text: str) -> list[str]:
    return [_stem(word) for word in spelt(text)]


def _joined(found: re.Match[str]) -> str:
    return found[1] + found[2].lower()


def _stem(word: str) -> str:
    """Without the -s of a plural, or of a verb as in "Revokes a token"."""
    word = re.sub(r"ies$", "y", word)
    return re.sub(r"(?<=ch|sh|ss)es$|(?<=\w\w[^su])s$", "", word)
