"""Hexkiln: ONNX models on the Hexagon NPU."""

from hexkiln._plugin import Refusal, Report, get_ep_name, get_library_path
from hexkiln._session import Session, session

__all__ = ["Refusal", "Report", "Session", "get_ep_name", "get_library_path", "session"]
