"""Turns a family of plants into a folder of labelled Parquet tables."""

from homeostat_sim._dataset.model import Dataset, DatasetError, FailedMember
from homeostat_sim._dataset.split import held_out_plants
from homeostat_sim._dataset.write import write_dataset

__all__ = ["Dataset", "DatasetError", "FailedMember", "held_out_plants", "write_dataset"]
