"""Extra calls as a share of ordinary ones, so that trouble cannot multiply a service's load."""


class Budget:
    def __init__(self, calls_per_extra: int, most_saved: int, *, starts_full: bool) -> None:
        self._price = calls_per_extra
        self._ceiling = most_saved * calls_per_extra
        self._balance = self._ceiling if starts_full else 0

    def earn(self) -> None:
        """Count one ordinary call."""
        if self._balance < self._ceiling:
            self._balance += 1

    def spend(self) -> bool:
        """Pay for one extra call, if there is enough."""
        if self._balance < self._price:
            return False
        self._balance -= self._price
        return True
