"""The one path from files to a bag. The audit, training, external validation and new cases all take it."""

from milcore.imaging.bags.from_files import given_files, listed_files, read_bag
from milcore.imaging.bags.model import Bag, BagFile, BagWarning, Instance

__all__ = ["Bag", "BagFile", "BagWarning", "Instance", "given_files", "listed_files", "read_bag"]
