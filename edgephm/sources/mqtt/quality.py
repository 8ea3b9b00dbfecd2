"""What a sender says of its own values. Each function returns why they cannot be used, or None."""

import re
from typing import Final

FROM_SENDER: Final = "its sender"  # how each of these reasons begins

_UNRELIABLE: Final = f"{FROM_SENDER} marks it as unreliable"
_BAD: Final = re.compile(r"(?:\b|status)(?:bad|invalid|questionable|uncertain|stale)|^false$")
_GOOD: Final = re.compile(r"(?:status)?(?:good|ok)|valid|normal|true|yes|excellent|high|measured|verified|pass|$")
_OPC_UA_NOT_GOOD: Final = 0xC000_0000
_OPC_DA_GOOD: Final = range(192, 220)  # Sparkplug and Ignition use these too
_LEAST_MARGIN: Final = 10
_MARGIN: Final = re.compile(r"±.*|[\d.]+ ?(?:%|ppm)|-?\d*\.\d+|[\d.]+e[-+]\d+|nan")
_IEC_61850_VALIDITY: Final = re.compile(r"([01]{2})[01]{11}")


def plainly_bad(key: str, quality: object) -> str | None:
    """Judge a key that may be about something else, such as the radio signal or the transformer's own condition."""
    quality = _innermost(quality)
    if isinstance(quality, int) and not isinstance(quality, bool):
        return _UNRELIABLE if quality & _OPC_UA_NOT_GOOD and not -0x10000 < quality < 0 else None
    return _UNRELIABLE if key.lower() != "status" and _BAD.search(str(quality).lower()) else None


def not_good(key: str, quality: object, good: int | str | None, is_iec_61850: bool = False) -> str | None:
    """Judge the quality of one value. `good` is the setting, for senders with a code of their own."""
    if quality is None or quality is True:
        return None
    if is_iec_61850 and (bits := _IEC_61850_VALIDITY.fullmatch(str(quality))):
        return None if bits[1] == "00" else _UNRELIABLE
    quality = _innermost(quality)
    text = str(quality).lower()
    if key.lower().startswith("status"):  # OPC UA's, or else a word such as "alarm"
        return plainly_bad("quality", quality)
    if quality is None or text == str(good).lower():
        return None
    if _BAD.search(text):
        return _UNRELIABLE
    if isinstance(quality, int) and not isinstance(quality, bool):
        # 0 is good in IEC 61850 and OPC UA, and bad in OPC DA and as a truth value.
        is_good = good is None and (quality == 0 if is_iec_61850 else quality in (1, 100) or quality in _OPC_DA_GOOD)
    else:
        is_good = bool(_GOOD.match(text))
    return None if is_good else f"{FROM_SENDER} gives it a quality of {text[:20]}; if that is good, set `good_quality`"


def error_in(code: object, value: object = None) -> str | None:
    """A fraction is a margin of error rather than a code, and so is a number that is small beside its `value`."""
    is_small = type(code) is int and isinstance(value, int | float) and 0 < code <= max(value, _LEAST_MARGIN)
    if not code or is_small or _MARGIN.fullmatch(str(code)) or str(code).lower() in ("0", "ok", "none"):
        return None
    return f"{FROM_SENDER} reports error {str(code)[:40]}"


def _innermost(quality: object) -> object:
    if isinstance(quality, dict):
        parts = {key.lower(): part for key, part in quality.items()}
        return _innermost(next((parts[key] for key in ("validity", "code", "symbol") if key in parts), None))
    if isinstance(quality, str) and re.fullmatch(r"\d{1,10}|0[xX][\da-fA-F]{1,8}", quality):
        return int(quality, 16 if "x" in quality.lower() else 10)
    return int(quality) if isinstance(quality, float) and quality.is_integer() else quality
