"""A throwaway authority, by the openssl program."""

import subprocess

_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2"]


class Authority:
    def __init__(self, folder, name="authority"):
        self._folder = folder
        self.cert, self._key = self._make(name)

    def issue(self, name):
        """A certificate for localhost, and its key."""
        extensions = ["subjectAltName=DNS:localhost", "basicConstraints=CA:FALSE"]
        options = [word for each in extensions for word in ("-addext", each)]
        return self._make(name, "-CA", self.cert, "-CAkey", self._key, *options)

    def _make(self, name, *options):
        cert, key = self._folder / f"{name}.crt", self._folder / f"{name}.key"
        files = ["-subj", f"/CN={name}", "-out", cert, "-keyout", key]
        subprocess.run(
            ["openssl", "req", "-x509", *_KEY, *files, *options], check=True, capture_output=True
        )
        return cert, key
