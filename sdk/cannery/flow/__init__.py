"""Content-addressed jobs: pure work that is named by its inputs, and so is never done twice."""

from cannery.flow.runtime import Job, JobBill, Runtime, StoreUsage
from cannery.flow.values import (
    Value,
    apply,
    blob,
    chunks,
    identify,
    named,
    procedure,
    ref,
    select,
    shallow,
    strict,
    tree,
)

__all__ = [
    "Job",
    "JobBill",
    "Runtime",
    "StoreUsage",
    "Value",
    "apply",
    "blob",
    "chunks",
    "identify",
    "named",
    "procedure",
    "ref",
    "select",
    "shallow",
    "strict",
    "tree",
]
