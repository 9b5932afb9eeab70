"""Runs the tools that build the files in deploy/."""

import subprocess

import yaml

from testbed.speech import ROOT
from tests.support.helpers import program

DEPLOY = ROOT / "deploy"


def output(*arguments, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.decode()


def built_deployment(name="langid"):
    built = yaml.safe_load_all(output(program("kustomize"), "build", DEPLOY / "kubernetes"))
    return next(
        own for own in built if (own["kind"], own["metadata"]["name"]) == ("Deployment", name)
    )
