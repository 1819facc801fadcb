"""Courses of lessons, and checking a module against a lesson."""

from cannery.workshop.checking import check_module
from cannery.workshop.course import Course, load_course
from cannery.workshop.lesson import Language, Lesson
from cannery.workshop.results import CheckResult, Report

__all__ = ["CheckResult", "Course", "Language", "Lesson", "Report", "check_module", "load_course"]
