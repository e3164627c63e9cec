"""The ways in which a monitor can watch for drift. `OnErrors` makes one of any detector."""

from windshift.auto.method import Auto
from windshift.detectors import DETECTORS
from windshift.method import Method
from windshift.monitor.methods.dmddm_s import DMDDMS
from windshift.monitor.methods.on_inputs import D3Method, DetectAMethod, NNDVIMethod, STUDDMethod
from windshift.monitor.methods.on_rates import HLFRMethod, LFRMethod

METHODS: dict[str, type[Method]] = {
    "auto": Auto,
    "d3": D3Method,
    "detecta": DetectAMethod,
    "dmddm-s": DMDDMS,
    "hlfr": HLFRMethod,
    "lfr": LFRMethod,
    "nn-dvi": NNDVIMethod,
    "studd": STUDDMethod,
}
METHOD_NAMES = sorted(DETECTORS | METHODS)
