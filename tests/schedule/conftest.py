from tests.telemetry.scraping import scrape

__all__ = ["scrape"]
