"""Headless Chromium, driven by the chromedriver on PATH. Nothing is ever downloaded."""

import os
import shutil
from contextlib import contextmanager

import pytest

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
)


def _missing(what):
    assert not os.environ.get("CI"), f"CI must have {what}"
    pytest.skip(f"{what} is not installed")


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or _missing(names[0])


@contextmanager
def chromium(width=1280, height=800):
    """A Selenium driver whose page has the given size."""
    try:
        from selenium import webdriver
    except ImportError:
        _missing("selenium")
    options = webdriver.ChromeOptions()
    options.binary_location = _program("chromium", "chromium-browser", "google-chrome")
    for flag in FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium will not start as root without it.
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # Given a driver's path, Selenium does not go looking for one online.
    with webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver"))) as driver:
        resize(driver, width, height)
        yield driver


def resize(driver, width, height):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def console_errors(driver):
    """The warnings and errors logged since the last call."""
    return [entry["message"] for entry in driver.get_log("browser") if entry["level"] in ("WARNING", "SEVERE")]
