"""Shorthands for the tests of SIPREC."""

from testbed.rtp import packets_of
from tests.support.synthetic import read_speech


def said(language, **options):
    return packets_of(read_speech(language, 5), **options)


def ended(sender, webhook):
    assert sender.ask("BYE").status == 200
    return webhook.final(sender.call_id)


def is_silent(own, seconds=0.3):
    own.settimeout(seconds)
    try:
        return not own.recv(2**16)
    except TimeoutError:
        return True
