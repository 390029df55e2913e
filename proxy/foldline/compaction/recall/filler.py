"""Words that say nothing of a topic: grammar, courtesy, and telling the model to go on.

They are not searched for. In a language that is not listed here, they count for little because they are common.
"""

import re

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
UNSPACED_FILLER = re.compile("|".join(_UNSPACED_FILLER.split()))
