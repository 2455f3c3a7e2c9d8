"""The 88 eGeMAPS functionals (Eyben et al. 2016), under openSMILE's names and in its order, for the codebook."""

from collections.abc import Iterator

from underspeech.behaviour.measures import Measure

_TOOL = "openSMILE eGeMAPSv02"
_PITCH, _LOUDNESS = "F0semitoneFrom27.5Hz_sma3nz", "loudness_sma3"
_ARBITRARY = "arbitrary"

# A descriptor's name in openSMILE: what it is, and its unit.
_VOICE = {
    "jitterLocal": ("jitter, the change from one pitch period to the next", "proportion"),
    "shimmerLocaldB": ("shimmer, the change in amplitude from one pitch period to the next", "dB"),
    "HNRdBACF": ("harmonics-to-noise ratio", "dB"),
    "logRelF0-H1-H2": ("first harmonic against the second", "dB"),
    "logRelF0-H1-A3": ("first harmonic against the strongest of the third formant", "dB"),
    **{
        f"F{number}{name}": (f"{meaning} of formant {number}", unit)
        for number in (1, 2, 3)
        for name, meaning, unit in (
            ("frequency", "frequency", "Hz"),
            ("bandwidth", "bandwidth", "Hz"),
            ("amplitudeLogRelF0", "relative amplitude", "dB"),
        )
    },
}
_BALANCE = {
    "alphaRatio{}": ("alpha ratio, the energy at 1-5 kHz against that at 50-1000 Hz", "dB"),
    "hammarbergIndex{}": ("Hammarberg index, the strongest peak under 2 kHz against that at 2-5 kHz", "dB"),
    "slope{}0-500": ("spectral slope at 0-500 Hz", "dB per Hz"),
    "slope{}500-1500": ("spectral slope at 500-1500 Hz", "dB per Hz"),
}
_FLUX = {"spectralFlux{}": ("spectral flux, the change from one spectrum to the next", _ARBITRARY)}
_CEPSTRUM = {f"mfcc{number}{{}}": (f"mel cepstral coefficient {number}", _ARBITRARY) for number in (1, 2, 3, 4)}
_OF_THE_CLIP = [
    ("loudnessPeaksPerSec", "per second", "Peaks of loudness"),
    ("VoicedSegmentsPerSec", "per second", "Voiced stretches"),
    ("MeanVoicedSegmentLengthSec", "seconds", "Mean length of the voiced stretches"),
    ("StddevVoicedSegmentLengthSec", "seconds", "Standard deviation of the length of the voiced stretches"),
    ("MeanUnvoicedSegmentLength", "seconds", "Mean length of the unvoiced stretches"),
    ("StddevUnvoicedSegmentLength", "seconds", "Standard deviation of the length of the unvoiced stretches"),
    ("equivalentSoundLevel_dBp", "dB of full scale", "Equivalent sound level"),
]

_Entry = tuple[str, str, str]  # name, unit, definition


def _moments(name: str, meaning: str, unit: str) -> Iterator[_Entry]:
    yield f"{name}_amean", unit, f"Mean of {meaning}"
    yield f"{name}_stddevNorm", "ratio", f"Coefficient of variation of {meaning}"


def _contour(name: str, meaning: str, unit: str) -> Iterator[_Entry]:
    yield from _moments(name, meaning, unit)
    for percent in (20, 50, 80):
        yield f"{name}_percentile{percent}.0", unit, f"{percent}th percentile of {meaning}"
    yield f"{name}_pctlrange0-2", unit, f"Range from the 20th to the 80th percentile of {meaning}"
    for slope in ("Rising", "Falling"):
        for figure, said in (("mean", "Mean"), ("stddev", "Standard deviation")):
            definition = f"{said} of the {slope.lower()} slopes of {meaning}"
            yield f"{name}_{figure}{slope}Slope", f"{unit} per second", definition


def _entries() -> Iterator[_Entry]:
    yield from _contour(_PITCH, "pitch above 27.5 Hz, in voiced frames", "semitones")
    yield from _contour(_LOUDNESS, "perceived loudness", _ARBITRARY)
    for name, (meaning, unit) in (_FLUX | _CEPSTRUM).items():
        yield from _moments(f"{name.format('')}_sma3", meaning, unit)
    for name, (meaning, unit) in (_VOICE | _BALANCE | _FLUX | _CEPSTRUM).items():
        yield from _moments(f"{name.format('V')}_sma3nz", f"{meaning}, in voiced frames", unit)
    for name, (meaning, unit) in (_BALANCE | _FLUX).items():
        yield f"{name.format('UV')}_sma3nz_amean", unit, f"Mean of {meaning}, in unvoiced frames"
    yield from _OF_THE_CLIP


FUNCTIONALS = [
    Measure(name, unit, _TOOL, f"{definition}. Taken of each clip, and averaged by their lengths")
    for name, unit, definition in _entries()
]
