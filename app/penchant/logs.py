"""Where log lines go."""

import logging


def set_up(level: int = logging.INFO) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("penchant").setLevel(level)
