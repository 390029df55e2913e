"""What Foldline knows of languages. In any other, a question needs its mark, and BM25 alone discounts filler."""

import re

# A question that is typed without its mark, or put as a request.
_OPENINGS = """
    what whats what's which who whom whose where why how when.(?:did|do|does|is|was|were|will) did does
    do.(?:i|we|you) (?:is|are|was|were).(?:there|my|our) (?:can|could).you.(?:tell|give|show|list|repeat)
    (?:tell|give|show).me repeat qué cuál cuáles cuándo dónde quién cuánto dime quel quelle quels combien
    qual quale quanto onde welche[rsmn]? wann wer wo wie warum was.(?:ist|war|hat) какой какая какое где кто сколько
"""
_ANYWHERE = """
    remind.me you.remember recall (?:i|you|we).(?:said|told|mentioned|gave|decided|agreed|discussed)
    recuérdame recuerdas rappelle.moi erinnerst ricordami lembra напомни помнишь
"""
_UNSPACED = (
    "什么 什麼 哪 多少 吗 嗎 谁 誰 记得 記得 告诉我 ですか ますか っけ 教えて 覚えて 뭐 무엇 알려 기억 อะไร ไหม ไหน"
)


def _any_of(phrases: str) -> str:
    return "|".join(phrases.split())


ASKING = re.compile(
    rf"^(?:\W*(?:and|so|but|now|ok|hey|please)\b)?\W{{0,9}}(?:{_any_of(_OPENINGS)})\b[^!]*$"
    rf"|\b(?:{_any_of(_ANYWHERE)})\b|{_any_of(_UNSPACED)}",
    re.I,
)

# Words that say nothing of a topic: grammar, courtesy, and telling the model to go on.
_FILLER = """
    a an the and or but so if then than of to in on at for with from by as about into up out not no yes
    am is are was were be been being do does did done has have had can could will would shall should may might
    i you he she it we they me him her us them my your his its our their this that these those there here
    s t d m ll re ve don didn doesn isn what whats when where which who whom whose why how any some anything else
    ok okay please thanks thank sure right really just now again go going ahead continue proceed next more ready
    hi hey hello wow oh well good great tell give show remind remember recall said told mentioned earlier
    el la los las un una de del en y o que qué es era mi tu su por favor para con cuál cómo vale sí puedes
    sigue seguir continúa continuar gracias le les des du et est ce tu vous je mon ma quel quelle peux pouvez
    accord oui continuer continuez merci der die das ein eine und ist war ich sie mein meine wie kannst bitte ja
    weiter weitermachen danke mach il di che e è puoi continua continuare grazie pode você obrigado sim
    и в на что как это я ты вы мой да ок хорошо можешь дальше продолжай продолжить продолжим спасибо
"""
FILLER = frozenset(_FILLER.split())
_UNSPACED_FILLER = """
    什么 什麼 多少 可以 继续 繼續 谢谢 好的 好吗 告诉 记得 [的了吗嗎呢吧是我你请請]
    続けて ください もらえ でしたか ですか ますか っけ 教えて はい 계속 해줄래 해주세요
"""
UNSPACED_FILLER = re.compile(_any_of(_UNSPACED_FILLER))
