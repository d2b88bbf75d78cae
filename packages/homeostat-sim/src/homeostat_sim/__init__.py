"""Turns a YAML scenario into a process plant's data with full ground truth."""

from homeostat_sim._dataset import Dataset, DatasetError, FailedMember, held_out_plants, write_dataset
from homeostat_sim._engine.engine import Options
from homeostat_sim._estimation.estimate import Estimate, estimate
from homeostat_sim._estimation.mpc import MPC, Rehearsal
from homeostat_sim._fitting.experiments import Experiment
from homeostat_sim._fitting.fit import Fit, FitProgress, fit
from homeostat_sim._greybox.controller import Controller
from homeostat_sim._greybox.model import GreyBox
from homeostat_sim._greybox.report import FitReport
from homeostat_sim._labels.feasibility import Feasibility, feasibility
from homeostat_sim._labels.settling import Settling, settling
from homeostat_sim._labels.visibility import Visibility, visibility
from homeostat_sim._linear.margins import Margins, margins
from homeostat_sim._linear.model import LinearModel, linearize
from homeostat_sim._plant.load import load
from homeostat_sim._plant.plant import Plant
from homeostat_sim._problems import Problem, RunError, ScenarioError
from homeostat_sim._run.export import Summary, export, summarize
from homeostat_sim._run.loops import LoopMeasures
from homeostat_sim._run.run import Run, loop_measures, simulate
from homeostat_sim._studies.simulation import Simulation, Snapshot
from homeostat_sim._studies.sweep import Sweep, sweep

__all__ = [
    "MPC",
    "Controller",
    "Dataset",
    "DatasetError",
    "Estimate",
    "Experiment",
    "FailedMember",
    "Feasibility",
    "Fit",
    "FitProgress",
    "FitReport",
    "GreyBox",
    "LinearModel",
    "LoopMeasures",
    "Margins",
    "Options",
    "Plant",
    "Problem",
    "Rehearsal",
    "Run",
    "RunError",
    "ScenarioError",
    "Settling",
    "Simulation",
    "Snapshot",
    "Summary",
    "Sweep",
    "Visibility",
    "estimate",
    "export",
    "feasibility",
    "fit",
    "held_out_plants",
    "linearize",
    "load",
    "loop_measures",
    "margins",
    "settling",
    "simulate",
    "summarize",
    "sweep",
    "visibility",
    "write_dataset",
]
