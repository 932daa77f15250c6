"""A pytest plug-in that gives confluent-kafka-python's tests the harness's node.

Those tests start clusters with trivup, which downloads and runs Kafka. This module takes the place of trivup's.
"""

import os
import sys


class KafkaCluster:
    def __init__(self, sasl_mechanism: str | None = None, **_: object) -> None:
        if sasl_mechanism != "PLAIN":  # Without SASL, the tests use $BROKERS and never come here.
            raise NotImplementedError(f"the harness has no cluster for {sasl_mechanism}")

    def client_conf(self) -> dict[str, str]:
        return {
            "bootstrap.servers": os.environ["SASL_BROKERS"],
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanisms": "PLAIN",
            "sasl.username": "sasl_user",
            "sasl.password": os.environ["SASL_PASSWORD"],
        }

    def wait_operational(self) -> None:
        pass

    def stop(self, cleanup: bool) -> None:
        pass


sys.modules["trivup.clusters.KafkaCluster"] = sys.modules[__name__]
