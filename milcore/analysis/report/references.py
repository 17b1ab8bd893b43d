"""The literature that a manuscript may cite, each work after the first phrase that rests on it."""

import re

# By a pattern of the phrase.
_WORKS = {
    r"TRIPOD\+AI statement": "Collins GS, Moons KGM, Dhiman P, et al. TRIPOD+AI statement: updated guidance "
    "for reporting clinical prediction models that use regression or machine learning methods. BMJ. "
    "2024;385:e078378. doi:10.1136/bmj-2023-078378",
    r"encoder was \S*dinov2[^\s,]*": "Oquab M, Darcet T, Moutakanni T, et al. DINOv2: learning robust visual "
    "features without supervision. arXiv:2304.07193. 2023.",
    r"encoder was (\S*/)?vit[-_](?!\S*dino)[^\s,]*": "Dosovitskiy A, Beyer L, Kolesnikov A, et al. An image "
    "is worth 16x16 words: transformers for image recognition at scale. International Conference on "
    "Learning Representations. 2021.",
    r"encoder was (\S*/)?resnet[^\s,]*": "He K, Zhang X, Ren S, Sun J. Deep residual learning for image "
    "recognition. IEEE Conference on Computer Vision and Pattern Recognition. 2016:770–778.",
    r"combined by [^.]*?attention": "Ilse M, Tomczak J, Welling M. Attention-based deep multiple instance "
    "learning. Proceedings of Machine Learning Research. 2018;80:2127–2136.",
    r"multiple-instance learning": "Geysels A, Van Calster B, De Moor B, Froyman W, Timmerman D. Calibration "
    "in multiple instance learning: evaluating aggregation methods for ultrasound-based diagnosis. Medical "
    "Image Computing and Computer Assisted Intervention (MICCAI). 2025.",
    r"AdamW": "Loshchilov I, Hutter F. Decoupled weight decay regularization. International Conference on "
    "Learning Representations. 2019.",
    r"calibration curves": "Van Calster B, McLernon DJ, van Smeden M, Wynants L, Steyerberg EW. Calibration: "
    "the Achilles heel of predictive analytics. BMC Med. 2019;17(1):230. doi:10.1186/s12916-019-1466-7",
    r"polytomous discrimination index": "Van Calster B, Van Belle V, Vergouwe Y, Timmerman D, Van Huffel S, "
    "Steyerberg EW. Extending the c-statistic to nominal polytomous outcomes: the Polytomous Discrimination "
    "Index. Stat Med. 2012;31(23):2610–2626.",
    r"decision curve analysis": "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for "
    "evaluating prediction models. Med Decis Making. 2006;26(6):565–574. doi:10.1177/0272989X06295361",
    r"DeLong's( test)?": "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more "
    "correlated receiver operating characteristic curves: a nonparametric approach. Biometrics. "
    "1988;44(3):837–845. doi:10.2307/2531595",
    r"random-effects meta-analysis": "Debray TPA, Damen JAAG, Snell KIE, et al. A guide to systematic review "
    "and meta-analysis of prediction model performance. BMJ. 2017;356:i6460. doi:10.1136/bmj.i6460",
    r"Pepe et al\.": "Pepe MS, Kerr KF, Longton G, Wang Z. Testing for improvement in prediction model "
    "performance. Stat Med. 2013;32:1467–1482. doi:10.1002/sim.5727",
    r"Riley et al\.": "Riley RD, Debray TPA, Collins GS, et al. Minimum sample size for external validation "
    "of a clinical prediction model with a binary outcome. Stat Med. 2021;40(19):4230–4251. "
    "doi:10.1002/sim.9025",
    r"risk-adjusted CUSUM": "Steiner SH, Cook RJ, Farewell VT, Treasure T. Monitoring surgical performance "
    "using risk-adjusted cumulative sum charts. Biostatistics. 2000;1(4):441–452.",
}
_PHRASES = re.compile("|".join(f"(?P<work{number}>{phrase})" for number, phrase in enumerate(_WORKS)))
_BY_GROUP = {f"work{number}": work for number, work in enumerate(_WORKS.values())}


class Bibliography:
    """The works that were cited, in that order."""

    def __init__(self) -> None:
        self.works: list[str] = []

    def cite(self, text: str) -> str:
        """Number each work that the text is the first to rest on."""
        return _PHRASES.sub(self._numbered, text)

    def _numbered(self, phrase: re.Match[str]) -> str:
        if (work := _BY_GROUP[str(phrase.lastgroup)]) in self.works:
            return phrase[0]
        self.works.append(work)
        return f"{phrase[0]} [{len(self.works)}]"
