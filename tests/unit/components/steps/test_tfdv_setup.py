import pytest

from labelmill.steps.validate import tfdv_setup


@pytest.mark.parametrize(
    ("platform", "pins"),
    [
        (("Linux", "x86_64", ("glibc", "2.36")), "pins-1.16.txt"),
        (("Linux", "x86_64", ("glibc", "2.39")), "pins-1.21.txt"),
        (("Darwin", "arm64", ("", "")), "pins-1.21.txt"),
        (("Linux", "aarch64", ("glibc", "2.41")), None),
    ],
)
def test_each_platform_gets_the_tfdv_that_it_can_install(platform, pins):
    build = tfdv_setup.build_for(*platform)
    assert (build and build.pins.is_file() and build.pins.name) == pins
