"""The English words by which phrases and class names are judged."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FILLER = _words("a an the its their of pair set very often")
# What a photo does not show, and words that say nothing definite.
NOT_VISUAL = _words(
    """ability able activity are aroma as at axle battery bearing behavior behaviour bone brain by
    call can capacity chassis circuit circuitry components compressor controls core depending dna
    element engine etc features filling flavor flavour for from fuel function gland habitat
    haemoglobin has have heart hemoglobin hidden in inside instinct interior internal intestine is
    it kidney larger less like lining liver longer lung lysosome made may mechanism memory
    mitochondria molecule more motherboard motor muscle no non none not odor odour on or organ
    organelle other processor protein pulp purpose ribosome root scent sense sensor shorter similar
    skeleton skull smaller smell sound speed spring stomach stuffing suspension system taste that to
    transmission type used usually varied varies variety voice weight when which with"""
)
# Nouns that name a shape, a region or the whole, and so no place to point at.
VAGUE = _words(
    """accessory appearance area back base body bottom build case casing center centre circle
    closure coat color colour construction contour control corner cover covering curve cylinder
    decoration design detail diameter disc disk edge end exterior face figure finish form frame
    front head height housing item layer length look marking material middle object opening outline
    panel part pattern piece point posture profile rear rectangle section shape side silhouette size
    skin source sphere spread square structure style surface texture thing tip top torso triangle
    underside unit width"""
)
COLOURS = _words("black blue brown green grey gray orange pink purple red white yellow")
MATERIALS = _words(
    """asphalt brick cardboard ceramic concrete fabric fur glass leather metal paper plastic rubber
    stone wood wool"""
)
# The attribute that an adjective states.
STATED_BY = {
    "wooden": "wood", "metallic": "metal", "furry": "fur", "woolly": "wool", "scaly": "scales",
    "feathered": "feathers", "striped": "stripes", "spotted": "spots", "dotted": "dots",
    "speckled": "speckles", "checkered": "a check pattern", "chequered": "a check pattern",
}  # fmt: skip
MARKINGS = _words("stripes spots dots patches speckles")
# One word for each thing, so that no two concepts mean the same.
PLAINER = {
    "aluminium": "metal", "aluminum": "metal", "steel": "metal", "iron": "metal", "chrome": "metal",
    "cloth": "fabric", "upholstery": "fabric", "cotton": "fabric", "nylon": "fabric",
    "porcelain": "ceramic", "fleece": "wool", "plumage": "feathers", "foliage": "leaves",
    "limbs": "legs", "hindlegs": "legs", "forelegs": "legs", "bill": "beak", "muzzle": "snout",
    "tires": "wheels", "tyres": "wheels", "display": "screen", "windscreen": "windshield",
    "clothing": "clothes", "icing": "frosting", "grip": "handle", "letters": "lettering",
    "text": "lettering",
}  # fmt: skip
MASS_NOUNS = MATERIALS | _words(
    """armor armour bark bread canvas cheese clay cream crust cytoplasm dirt dough feet flesh foam
    frosting gear glaze grass gravel hair lettering lettuce meat mustard paint pepperoni sand sauce
    silk soil sugar teeth vinyl water"""
)
# What only a creature has.
ANATOMY = _words(
    """arm beak claw ear eye feather feet finger foot fur hair hand hoof leg mouth nose paw snout
    tail toe whisker wing"""
)
# Words that decorate a noun: its size, shape, feel, number or place.
ADJECTIVE = re.compile(
    r"big|bright|broad|clear|coarse|compact|dark|deep|dense|fine|flat|hard|heavy|high|large|light"
    r"|long|low|narrow|open|oval|pale|plain|rigid|rough|round|sharp|short|sleek|slender|slim|small"
    r"|smooth|soft|square|straight|strong|sturdy|sweet|tall|thick|thin|tiny|wet|wide|wooden|bare"
    r"|one|two|three|four|five|six|seven|eight|nine|ten|single|double|twin|many|several|multiple"
    r"|few|some|front|rear|back|hind|left|right|side|top|bottom|upper|lower|outer|inner|main|central"
    r"|different|distinct|distinctive|specific|unique|lightweight|durable|human|silver|gold|golden"
    r"|moist|synthetic|protruding|solid|hollow|concave|convex|\S{5,}(?<!veget)able"
    r"|(bulk|bush|cream|crisp|curl|flesh|fluff|furr|gloss|hair|juic|leaf|point|scal|shagg|shin|silk"
    r"|spong|stock|wax|wooll)y|\S{3,}(?<!e)(ed|ful|ous|ical|ular|llic|ible|arent|less|ish|tive)"
    r"|\S+-like|" + "|".join(sorted(COLOURS))
)
# Names whose colour word does not say how the thing looks.
IDIOMS = re.compile(
    r"white (blood|cell|wine|rhino|shark|oak|pine|spruce)|black (rhino|box|ice|eye|tea|locust)"
    r"|red (panda|deer|kite|kangaroo|oak|pine|cedar)|blue (whale|shark|cheese|collar)"
    r"|gr[ae]y (matter|water)|green (house|turtle|sea)|yellow (fever|pine)"
)
