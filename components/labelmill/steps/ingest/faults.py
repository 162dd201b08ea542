"""Harmless faults, such as a changed answer. A few of them draw a warning, and many refuse the day."""

from dataclasses import dataclass, field

from labelmill_serving import InputError

SHARE = 0.01
# In a small table, up to this many are still a few, if they stay under this larger share.
FEW = 3
SHARE_OF_FEW = 0.05


@dataclass
class Faults:
    notes: list[str] = field(default_factory=list)

    def tolerate(self, count: int, total: int, found: str, *, outcome: str, remedy: str) -> None:
        """`found` says what `count` of `total` have wrong, and `outcome` what becomes of them if they are few.

        >>> faults = Faults()
        >>> faults.tolerate(1, 200, "1 of 200 rows is odd.", outcome="It is left out.", remedy="Mend it.")
        >>> faults.notes
        ['1 of 200 rows is odd. It is left out.']
        """
        limit = int(max(SHARE * total, min(FEW, SHARE_OF_FEW * total)))
        if count > limit:
            raise InputError(f"{found} The limit is {limit}. {remedy}")
        self.notes.append(f"{found} {outcome}")
