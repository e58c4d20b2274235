"""A service's HTTP port, as a probe or a scraper sees it."""

import urllib3
from prometheus_client.parser import text_string_to_metric_families


def get(address, path):
    url = f"http://{address.removeprefix('http://')}{path}"
    response = urllib3.request("GET", url, retries=False, timeout=20)
    return response.status, response.data.decode()


class Scrape:
    """The metrics from one scrape."""

    def __init__(self, families):
        self.families = list(families)

    def samples(self, name, **labels):
        return [
            sample
            for family in self.families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def value(self, name, **labels):
        """The sum of the series that match, or None if there is none."""
        found = self.samples(name, **labels)
        return sum(sample.value for sample in found) if found else None


def scrape(address):
    status, text = get(address, "/metrics")
    assert status == 200, text
    return Scrape(text_string_to_metric_families(text))
