"""Real brokers on loopback, each with its own ports and folder, behind one interface."""

import asyncio
import os
import signal
import subprocess
import uuid
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from shutil import which

import aio_pika
import nats
import trustme
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from cryptography.hazmat.primitives import serialization
from nats.js.api import ConsumerConfig

from tests.support.process import free_port
from tests.support.waiting import until

# A password that needs percent-encoding, as it is set and as it is written in a URL.
PASSWORD, IN_URL = "p@ss/word", "p%40ss%2Fword"


class Broker:
    """Has a plain port, and another with TLS and a password."""

    def __init__(self, folder):
        self.folder = folder
        self.port, self.tls_port = free_port(), free_port()
        self._processes = []
        authority = trustme.CA()
        certificate = authority.issue_cert("127.0.0.1")
        key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        self.ca_file = self._write("ca.pem", authority.cert_pem.bytes().decode())
        self._pem = self._write("server.pem", (key + certificate.cert_chain_pems[0].bytes()).decode())

    async def start(self):
        self._launch()
        await until(self._is_up, 170)

    def kill(self):
        while self._processes:
            process = self._processes.pop()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    async def restart(self):
        process = self._processes[-1]
        process.terminate()
        await until(lambda: process.poll() is not None, 120)
        self.kill()
        await self.start()

    async def _is_up(self):
        assert self._processes[-1].poll() is None, (self.folder / "log").read_text()[-3000:]
        try:
            _, writer = await asyncio.open_connection("127.0.0.1", self.port)
            writer.close()
            async with self.connect():
                return True
        except Exception:
            await asyncio.sleep(0.2)

    def _write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def _spawn(self, *command, **variables):
        with (self.folder / "log").open("a") as log:
            env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LANG": "C.UTF-8"}
            env |= {name: str(value) for name, value in variables.items()}
            self._processes.append(
                subprocess.Popen(
                    command, stdout=log, stderr=log, env=env, cwd=self.folder, start_new_session=True
                )
            )
        return self._processes[-1]


class Nats(Broker):
    """One port serves both ways."""

    largest = 1024 * 1024

    def _launch(self):
        config = f"""
            listen: "127.0.0.1:{self.port}"
            jetstream {{ store_dir: "{self.folder}" }}
            tls {{ cert_file: "{self._pem}", key_file: "{self._pem}" }}
            allow_non_tls: true
            authorization {{ users: [{{user: app, password: "{PASSWORD}"}}, {{user: anyone, password: unused}}] }}
            no_auth_user: anyone
        """
        program = which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")
        self._spawn(program, "-c", self._write("nats.conf", config))

    def source(self, name, *, refused=False):
        return f"nats://127.0.0.1:{self.port}?stream={name}{'_refused' * refused}"

    def secure_source(self, name, password):
        return f"nats://app:{password}@127.0.0.1:{self.port}?stream={name}&cafile={self.ca_file}"

    @asynccontextmanager
    async def connect(self):
        async with await nats.connect(f"nats://127.0.0.1:{self.port}", allow_reconnect=False) as client:
            yield client.jetstream(timeout=60)

    async def create(self, name):
        async with self.connect() as jetstream:
            await jetstream.add_stream(name=name, subjects=[f"{name}.>"])

    async def hurry(self, name):
        """Shortens the wait for what a dead relay held."""
        async with self.connect() as jetstream:
            await jetstream.add_consumer(name, ConsumerConfig(durable_name="arauto", ack_wait=2))

    async def delete(self, name):
        async with self.connect() as jetstream:
            await jetstream.delete_stream(name)

    async def send(self, name, bodies, subject="events"):
        async with self.connect() as jetstream:
            for start in range(0, len(bodies), 100):
                await asyncio.gather(
                    *(jetstream.publish(f"{name}.{subject}", body) for body in bodies[start : start + 100])
                )

    async def refused(self, name):
        async with self.connect() as jetstream:
            state = (await jetstream.stream_info(f"{name}_refused")).state
            found = [await jetstream.get_msg(f"{name}_refused", n + 1) for n in range(state.messages)]
        return [(message.data or b"", (message.headers or {}).get("arauto-reason")) for message in found]


class RabbitMq(Broker):
    largest = 2 * 1024 * 1024

    def __init__(self, folder):
        super().__init__(folder)
        self._epmd_port, self._node_port = free_port(), free_port()

    def _launch(self):
        config = f"""
listeners.tcp.1 = 127.0.0.1:{self.port}
listeners.ssl.1 = 127.0.0.1:{self.tls_port}
ssl_options.certfile = {self._pem}
ssl_options.keyfile = {self._pem}
default_user = app
default_pass = {PASSWORD}
"""
        self._spawn("epmd", "-port", str(self._epmd_port), "-address", "127.0.0.1")
        # Debian's command on PATH is a wrapper that runs as the system's user, on the system's data.
        program = which("rabbitmq-server", path=f"/usr/lib/rabbitmq/bin:{os.environ['PATH']}")
        self._spawn(
            program,
            ERL_EPMD_PORT=self._epmd_port,
            ERL_EPMD_ADDRESS="127.0.0.1",
            RABBITMQ_NODENAME="arauto-test@localhost",
            RABBITMQ_DIST_PORT=self._node_port,
            RABBITMQ_CONF_ENV_FILE=self._write("env.conf", ""),
            RABBITMQ_CONFIG_FILE=self._write("rabbitmq.conf", config),
            RABBITMQ_ADVANCED_CONFIG_FILE=self._write("advanced.config", "[]."),
            RABBITMQ_ENABLED_PLUGINS_FILE=self._write("plugins", "[]."),
            RABBITMQ_MNESIA_BASE=self.folder / "data",
            RABBITMQ_LOG_BASE=self.folder,
            RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} "
            "+sbwt none +sbwtdcpu none +sbwtdio none",
        )

    def source(self, name, *, refused=False):
        return f"amqp://app:{IN_URL}@127.0.0.1:{self.port}/%2F?queue={name}{'.refused' * refused}"

    def secure_source(self, name, password):
        return f"amqps://app:{password}@127.0.0.1:{self.tls_port}?queue={name}&cafile={self.ca_file}"

    @asynccontextmanager
    async def connect(self):
        async with await aio_pika.connect(f"amqp://app:{IN_URL}@127.0.0.1:{self.port}") as connection:
            yield await connection.channel()

    async def create(self, name, kind="classic"):
        async with self.connect() as channel:
            await channel.declare_queue(name, durable=True, arguments={"x-queue-type": kind})

    async def hurry(self, name):
        """A dead relay's messages go back as soon as its connection closes."""

    async def delete(self, name):
        async with self.connect() as channel:
            await channel.queue_delete(name)

    async def send(self, name, bodies, **properties):
        async with self.connect() as channel:
            for start in range(0, len(bodies), 100):
                messages = [
                    aio_pika.Message(body, delivery_mode=2, **properties)
                    for body in bodies[start : start + 100]
                ]
                await asyncio.gather(
                    *(channel.default_exchange.publish(message, name) for message in messages)
                )

    async def refused(self, name):
        async with self.connect() as channel:
            queue, found = await channel.get_queue(f"{name}.refused"), []
            while message := await queue.get(fail=False):
                found.append((message.body, message.headers["arauto-reason"]))
        return found


class Kafka(Broker):
    largest = 1024 * 1024 - 100
    _JARS = Path(__file__).parents[2] / ".tools/kafka"

    def __init__(self, folder):
        super().__init__(folder)
        self.hosts = f"127.0.0.1:{self.port}"
        controller = f"127.0.0.1:{free_port()}"
        listeners = f"PLAINTEXT://{self.hosts},SASL_SSL://127.0.0.1:{self.tls_port}"
        login = "org.apache.kafka.common.security.plain.PlainLoginModule"
        self._config = self._write(
            "kafka.properties",
            f"""
            node.id=1
            process.roles=broker,controller
            controller.quorum.voters=1@{controller}
            controller.listener.names=CONTROLLER
            listeners={listeners},CONTROLLER://{controller}
            advertised.listeners={listeners}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
            sasl.enabled.mechanisms=PLAIN
            listener.name.sasl_ssl.plain.sasl.jaas.config={login} required user_app="{PASSWORD}";
            ssl.keystore.type=PEM
            ssl.keystore.location={self._pem}
            log.dirs={folder}/data
            auto.create.topics.enable=false
            initial.broker.registration.timeout.ms=170000
            offsets.topic.replication.factor=1
            offsets.topic.num.partitions=1
            transaction.state.log.replication.factor=1
            transaction.state.log.min.isr=1
            transaction.state.log.num.partitions=1
            group.initial.rebalance.delay.ms=0
            log.cleaner.dedupe.buffer.size=2097152
            """,
        )

    def _launch(self):
        assert self._JARS.is_dir(), "Run `make test-brokers`, which fetches Kafka."
        java = "java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{self._JARS}/*"
        if not (self.folder / "data").exists():
            cluster = "--cluster-id", uuid.uuid4().hex[:22]
            self._spawn(*java, "kafka.tools.StorageTool", "format", *cluster, "--config", self._config).wait(
                120
            )
        self._spawn(*java, "kafka.Kafka", self._config)

    def source(self, name, *, refused=False):
        return f"kafka://{self.hosts}?topic={name}{'.refused' * refused}"

    def secure_source(self, name, password):
        return f"kafka://app:{password}@127.0.0.1:{self.tls_port}?topic={name}&cafile={self.ca_file}"

    @asynccontextmanager
    async def connect(self):
        admin = AIOKafkaAdminClient(bootstrap_servers=self.hosts)
        try:
            await admin.start()
            yield admin
        finally:
            await admin.close()

    async def create(self, name, partitions=1):
        async with self.connect() as admin:
            await admin.create_topics([NewTopic(name, partitions, 1)])
            await until(lambda: self._lists(admin, name, True))

    async def hurry(self, name):
        """A dead relay's partitions move after its session of 10 s."""

    async def delete(self, name):
        async with self.connect() as admin:
            await admin.delete_topics([name])
            await until(lambda: self._lists(admin, name, False))

    async def _lists(self, admin, name, expected):
        return (name in await admin.list_topics()) == expected

    async def send(self, name, bodies, **options):
        producer = AIOKafkaProducer(
            bootstrap_servers=self.hosts, enable_idempotence=True, max_batch_size=256 * 1024
        )
        async with producer:
            await asyncio.gather(*[await producer.send(name, body, **options) for body in bodies])

    async def refused(self, name):
        partition = TopicPartition(f"{name}.refused", 0)
        async with AIOKafkaConsumer(bootstrap_servers=self.hosts, auto_offset_reset="earliest") as consumer:
            consumer.assign([partition])
            found = [
                await consumer.getone() for _ in range((await consumer.end_offsets([partition]))[partition])
            ]
        return [(record.value, dict(record.headers)["arauto-reason"].decode()) for record in found]


BROKERS = {"nats": Nats, "rabbitmq": RabbitMq, "kafka": Kafka}
