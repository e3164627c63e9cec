"""Kafka brokers for tests: librdkafka's mock cluster on loopback, or a real one."""

import ctypes
import json
import select
import socket
import threading
import uuid

import pytest
from commands import wait_for

kafka = pytest.importorskip("confluent_kafka")


class Cluster:
    def __init__(self, address):
        self.address = address
        self.producer = kafka.Producer({"bootstrap.servers": address, "log_level": 0})

    def topic(self):
        name = f"windshift-{uuid.uuid4().hex}"
        wait_for(lambda: self.producer.list_topics(name, timeout=20).topics[name].partitions)
        return f"kafka://{self.address}/{name}"

    def send(self, url, rows, partitions=1):
        for index, row in enumerate(rows):
            is_row = isinstance(row, dict)
            stamp = {"timestamp": 1_790_000_000_000 + row["n"]} if is_row else {}
            value = json.dumps(row) if is_row else row
            self.producer.produce(
                url.rpartition("/")[2], value, partition=index % partitions, **stamp
            )
        assert self.producer.flush(30) == 0

    def committed(self, url, group):
        consumer = self.consumer(group)
        places = [kafka.TopicPartition(url.rpartition("/")[2], part) for part in (0, 1)]
        offsets = [max(each.offset, 0) for each in consumer.committed(places, timeout=20)]
        consumer.close()
        return sum(offsets)

    def consumer(self, group):
        settings = {"bootstrap.servers": self.address, "auto.offset.reset": "earliest"}
        return kafka.Consumer(settings | {"group.id": group, "enable.auto.commit": False})

    def receive(self, url, count):
        consumer = self.consumer(uuid.uuid4().hex)
        name = url.rpartition("/")[2]
        partitions = consumer.list_topics(name, timeout=20).topics[name].partitions
        consumer.assign([kafka.TopicPartition(name, part, 0) for part in partitions])
        messages = consumer.consume(count, timeout=30)
        consumer.close()
        return messages


class MockCluster(Cluster):
    """Through librdkafka's C interface, since Python's cannot make a mock misbehave."""

    library = ctypes.CDLL(kafka.cimpl.__file__)
    library.rd_kafka_new.restype = library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p

    def __init__(self):
        self.client = ctypes.c_void_p(self.library.rd_kafka_new(0, None, None, ctypes.c_size_t()))
        self.mock = ctypes.c_void_p(self.library.rd_kafka_mock_cluster_new(self.client, 1))
        super().__init__(self.library.rd_kafka_mock_cluster_bootstraps(self.mock).decode())

    def __enter__(self):
        return self

    def __exit__(self, *details):
        del self.producer
        self.library.rd_kafka_mock_cluster_destroy(self.mock)
        self.library.rd_kafka_destroy(self.client)

    def refuse(self, api_key, error):
        errors = (ctypes.c_int * 1000)(*[error] * 1000)
        count = ctypes.c_size_t(len(errors))
        self.library.rd_kafka_mock_push_request_errors_array(self.mock, api_key, count, errors)

    def disconnect(self):
        self.library.rd_kafka_mock_broker_set_down(self.mock, 1)

    def delete_before(self, url, offset):
        """As retention would, in partition 0."""
        delete = getattr(self.library, "rd_kafka_mock_partition_delete_records", None)
        if delete is None:
            pytest.skip("this librdkafka's mock cannot delete records")
        assert delete(self.mock, url.rpartition("/")[2].encode(), 0, ctypes.c_int64(offset)) == 0


class Relay:
    """A loopback relay to the broker that can be cut. It puts its own port in the broker's."""

    def __init__(self, target):
        self.server = socket.create_server(("127.0.0.1", 0))
        self.port = self.server.getsockname()[1]
        self.address, self.is_over = f"127.0.0.1:{self.port}", False
        self.connect(target)
        self.thread = threading.Thread(target=self.serve)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *details):
        self.is_over = True
        self.thread.join()
        self.server.close()

    def cut(self):
        self.is_up = False

    def connect(self, target):
        host, _, port = target.rpartition(":")
        self.target, self.is_up = (host, int(port)), True

    def serve(self):
        peers = {}
        while not self.is_over:
            for end in select.select([self.server, *peers], [], [], 0.05)[0]:
                if end is self.server:
                    client, broker = end.accept()[0], socket.create_connection(self.target)
                    peers |= {client: broker, broker: client}
                elif end in peers:
                    try:
                        if not (self.is_up and (data := end.recv(1 << 20))):
                            raise ConnectionError
                        host, port = self.target[0].encode(), self.target[1]
                        theirs, ours = host + port.to_bytes(4), host + self.port.to_bytes(4)
                        peers[end].sendall(data.replace(theirs, ours))
                    except OSError:
                        peers.pop(other := peers.pop(end)).close()
                        other.close()
        for end in peers:
            end.close()
