"""Helpers for the report's tests: small analyses, synthetic fit records and an HTML parser."""

import csv
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from mixcount.backends.fitting import run_backend
from mixcount.execution.evaluation import evaluate_analysis
from mixcount.interface.declaration import About
from mixcount.io.options import DataOptions
from mixcount.postprocessing.dataset_summary import describe_dataset
from mixcount.postprocessing.mixture_summarizer import summarize_fit
from mixcount.preprocessing.loading import load_datasets, read_datasets
from mixcount.storage.analysis import Analysis, FitSummary
from mixcount.storage.schema import Diagnostics, FitDetails, FitRecord

CASES_DIRECTORY = Path(__file__).parent / "cases"


class ParsedPage(HTMLParser):
    """The whitespace-normalized text, the tags and the images of an HTML page."""

    def __init__(self, html):
        super().__init__()
        self.text_chunks, self.tags = [], []
        self.feed(re.sub(r"<style>.*?</style>", "", html, flags=re.S))
        self.text = " ".join("".join(self.text_chunks).split())
        self.images = [attributes for tag, attributes in self.tags if tag == "img"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self.text_chunks.append(" " if tag in ("td", "th", "small") else "")

    def handle_data(self, data):
        self.text_chunks.append(data)


def extract_svg_text(svg):
    return " ".join(ElementTree.fromstring(svg).itertext())


def load_case(name, **options):
    return read_datasets(CASES_DIRECTORY / f"{name}.csv", DataOptions(**options), name)[0]


def describe_values(values, name="data"):
    return describe_dataset(replace(load_datasets(np.asarray(values, float), DataOptions())[0], name=name))


def analyze_dataset(dataset, *backends):
    fits = {name: summarize_fit(run_backend(dataset, name, {})) for name in backends}
    return Analysis(describe_dataset(dataset), fits, fits.get)


def evaluate_all(analyses):
    return [evaluate_analysis(analysis) for analysis in analyses]


def rename_dataset(analysis, name, **changes):
    """Return `analysis` with the same fits, and with `name` and `changes` applied to its dataset."""

    def load_fit(label):
        fit = analysis.load_fit(label)
        return replace(fit, dataset=replace(fit.dataset, name=name, **changes))

    return Analysis(analysis.dataset.model_copy(update={"name": name, **changes}), analysis.fits, load_fit)


def read_csv_rows(file):
    return list(csv.DictReader(file.read_text("utf-8").splitlines()))


def make_posterior_fit(details=None, **record):
    """Return the minimal result of an MCMC backend, with the fields in `details` and `record` overridden."""
    defaults = {
        "k": 2,
        "k_mean": 2.25,
        "k_posterior": {2: 0.75, 3: 0.25},
        "k_set": [2, 3],
        "counts": "clusters",
    }
    defaults |= {"diagnostics": Diagnostics(converged=True), "k_mcse": {2: 0.004, 3: 0.004}}
    about = About(title="A sampler", counts="clusters")
    return FitSummary(
        FitRecord(backend="sampler", status="ok", seed=1, **defaults | record),
        FitDetails(about=about, **details or {}),
    )


def make_scored_fit(**details):
    scores = {1: -30.0, 2: -10.0, 3: -14.0}
    record = FitRecord(
        backend="scorer", status="ok", counts="selected", seed=1, k=2, k_scores=scores, k_set=[2]
    )
    return FitSummary(
        record, FitDetails(about=About(title="A score", counts="selected", criterion="AIC"), **details)
    )


def make_unsuccessful_fit(status, log=""):
    return FitSummary(
        FitRecord(backend="broken", status=status, reason=f"reason for {status}", seed=1), log=log
    )
