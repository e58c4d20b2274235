"""A real browser, with the few verbs that the console's tests need."""

from selenium.common.exceptions import (
    ElementClickInterceptedException,
    ElementNotInteractableException,
    StaleElementReferenceException,
)
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from tests.harness import eventually

DESKTOP, PHONE = (1440, 900), (390, 844)

_CHANGING = (
    ElementClickInterceptedException,
    ElementNotInteractableException,
    StaleElementReferenceException,
)
_VISIBLE = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"


class Browser:
    """Every verb waits for what it needs, because a live page may change at any moment."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, address, live=True):
        self.driver.get(str(address))
        return self.sees("Live", within="#liveness.live") if live else self

    @property
    def address(self):
        return self.driver.current_url

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        """The text of each visible element, with single spaces."""
        found = self.run(f"return {_VISIBLE}.map(e => e.innerText ?? e.textContent)", selector)
        assert found is not None, "the page is being replaced"
        return [" ".join(text.split()) for text in found]

    def text(self, within="main"):
        return " ".join(self.texts(within))

    def sees(self, *words, within="main"):
        def check():
            text = self.text(within)
            assert all(word in text for word in words), f"{within} lacks one of {words}: {text}"
            return True

        eventually(check)
        return self

    def no_longer_sees(self, word, within="main"):
        def check():
            assert word not in self.text(within)
            return True

        eventually(check)
        return self

    def click(self, words, within="main"):
        """Click the first link, button, summary or label whose text has `words`."""
        selector = f":is({within}) :is(a, button:enabled, summary, label)"
        script = f"return {_VISIBLE}.find(e => e.textContent.includes(arguments[1]))"

        def attempt():
            element = self.run(script, selector, words)
            assert element, f"{within} has nothing to click with {words!r}: {self.text(within)}"
            try:
                element.click()
            except _CHANGING as error:
                raise AssertionError(error.msg) from None
            return True

        eventually(attempt)
        return self

    def find(self, selector):
        return eventually(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector))[0]

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()
        return self

    def resize(self, size):
        self.driver.set_window_size(*size)
        eventually(lambda: self.run("return innerWidth") == size[0])
        return self

    def theme(self, name):
        self.run("document.documentElement.dataset.theme = arguments[0]", name)
        return self
