"""Tests of the installed wheel. `.ci/check-packages` runs them outside the checkout."""

import socket
import subprocess
import unittest

import kelpie_broker


def kelpie(address: str, *arguments: str) -> str:
    return subprocess.check_output([str(kelpie_broker.binary()), *arguments, "-b", address], text=True)


class Run(unittest.TestCase):
    def test_each_broker_has_its_own_port_data_and_settings(self) -> None:
        with kelpie_broker.run({"num.partitions": 3, "log.cleaner.enable": False}) as one, kelpie_broker.run() as other:
            kelpie(one, "topics", "create", "orders")
            self.assertRegex(kelpie(one, "topics"), r"orders +3 ")
            self.assertNotIn("orders", kelpie(other, "topics"))

    def test_a_failing_test_still_stops_its_broker(self) -> None:
        with self.assertRaises(KeyError), kelpie_broker.run() as address:
            raise KeyError
        host, port = address.split(":")
        self.assertRaises(ConnectionRefusedError, socket.create_connection, (host, int(port)))

    def test_a_refusal_is_quoted(self) -> None:
        settings = {"num.partitions": "1\nnode.id=2"}
        with self.assertRaisesRegex(kelpie_broker.StartError, "num.partitions is"), kelpie_broker.run(settings):
            self.fail("it started")


if __name__ == "__main__":
    unittest.main()
