"""The pgsql output against a real PostgreSQL on loopback."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from checks import PATIENCE, Shortfall, free_port, numbered, require, wait_until
from peers import Section
from rig import Rig, Scenario

PASSWORD = "open sesame"


class Postgres:
    """A server of its own, not yet started, that asks for a password over TCP."""

    def __init__(self, rig: Rig) -> None:
        versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
        if not versions:
            raise Shortfall("Debian's package postgresql is not installed")
        self.programs, self.port = versions[-1], free_port()
        self.folder = Path(rig.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="postgres")))
        # The server refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self.run("initdb", "-D", "data", "-U", "admin", "-E", "UTF8", "--locale=C", "--no-sync")
        self.set(f"port={self.port}", "listen_addresses='127.0.0.1'", f"unix_socket_directories='{self.folder}'")
        self.set("timezone='UTC'", "fsync=off")
        self.admit("host")
        rig.environment = {name: value for name, value in rig.environment.items() if not name.startswith("PG")}
        rig.cleanup.callback(self.stop, "immediate")

    def run(self, program: str, *arguments: str) -> str:
        command = [shutil.which(program, path=self.programs) or program, *arguments]
        done = subprocess.run(
            command, check=False, cwd=self.folder, user=self.user, capture_output=True, text=True, timeout=PATIENCE
        )
        require(done.returncode == 0, f"{program} failed: {done.stderr}")
        return done.stdout.strip()

    def set(self, *settings: str) -> None:
        with open(self.folder / "data/postgresql.conf", "a") as config:
            config.writelines(f"{setting}\n" for setting in settings)

    def admit(self, kind: str) -> None:
        (self.folder / "data/pg_hba.conf").write_text(
            f"local all all trust\n{kind} all all 127.0.0.1/32 scram-sha-256\n"
        )

    def start(self) -> None:
        self.run("pg_ctl", "-D", "data", "-l", "server.log", "start")
        self.ask(f"ALTER USER admin PASSWORD '{PASSWORD}'")

    def stop(self, mode: str) -> None:
        if (self.folder / "data/postmaster.pid").exists():
            self.run("pg_ctl", "-D", "data", "-m", mode, "stop")

    def ask(self, query: str) -> str:
        return self.run("psql", "-XAtq", "-h", str(self.folder), f"-p{self.port}", "-Uadmin", "-c", query, "postgres")

    def output(self, options: Section | None = None) -> Section:
        login = {"port": self.port, "database": "postgres", "user": "admin", "password": PASSWORD}
        return {"name": "pgsql", "match": "*", **login, **(options or {})}

    def wait_for(self, count: int) -> None:
        wait_until(lambda: self.ask("SELECT to_regclass('fluentbit')") != "", "the table was never made")
        query = "SELECT count(DISTINCT data->>'log') FROM fluentbit"
        wait_until(lambda: int(self.ask(query)) >= count, f"fewer than {count} rows arrived")


def postgres_restarts(rig: Rig) -> str:
    """The server is down at the start, and later is stopped and then killed while lines are flowing."""
    server, total = Postgres(rig), 1000
    rig.configure([rig.tail()], [server.output({"workers": 2})])
    rig.append(numbered(0, total))
    rig.start()
    rig.wait_for_message("will try again")
    for mode in ("fast", "immediate"):
        server.start()
        server.wait_for(total)
        rig.append(numbered(total, total + 20_000))
        server.wait_for(total + 1)
        rig.append(numbered(total + 20_000, total + 30_000))
        server.stop(mode)
        rig.append(numbered(total + 30_000, total + 31_000))
        total += 31_000
    server.start()
    server.wait_for(total)
    require(rig.stop() == 0 and PASSWORD not in rig.messages(), "the run ended badly")
    return f"{total} rows, {int(server.ask('SELECT count(*) FROM fluentbit')) - total} duplicates"


def postgres_rows(rig: Rig) -> str:
    """Names and values stay text, the table has Fluent Bit's shape, and a NUL costs only its row."""
    server, texts = Postgres(rig), ["'); DROP TABLE x; --", "a\0b", 'é \\ " $1']
    server.start()
    rig.append("".join(json.dumps({"time": "2024-03-01T10:00:00.25Z", "text": text}) + "\n" for text in texts))
    with open(rig.log, "ab") as log:
        log.write(b'{"time":"2024-03-01T10:00:00.25Z","text":"not \xff UTF-8"}\n')
    options: Section = {
        "table": 'My "logs"; --',
        "timestamp_key": "it's",
        "connection_options": "-c timezone=Asia/Tokyo",
    }
    outputs = [server.output(options), server.output({"cockroachdb": "on", "host": server.folder})]
    rig.configure([rig.tail({"tag": "o'clock", "parser": "docker", "exit_on_eof": "on"})], outputs)
    rig.start()
    rig.exit_status()
    rows = json.loads(server.ask('SELECT json_agg(r) FROM "My ""logs""; --" r'))
    stored = [(row["tag"], row["time"], row["data"]["it's"], row["data"]["text"]) for row in rows]
    expected = [("o'clock", "2024-03-01T19:00:00.25", 1709287200.25, text) for text in texts[::2]]
    require(stored[:2] == expected and len(stored) == 3, f"the rows are {rows}")
    shape = server.ask("SELECT DISTINCT pg_typeof(tag), pg_typeof(time), pg_typeof(data), time FROM fluentbit")
    require(shape == "character varying|timestamp without time zone|jsonb|2024-03-01 10:00:00.25", shape)
    letters = [letter["record"]["text"] for letter in rig.ask("dead-letters", "show")]
    require(letters == ["a\0b"] * 2, f"the dead letters are {letters}")
    return "3 rows, 1 dead letter"


def postgres_tls(rig: Rig) -> str:
    """TLS is used when offered, `require` never goes without, and `verify-full` checks the certificate."""
    server = Postgres(rig)
    rig.append(numbered(0, 1))

    def outcome(keywords: str, options: Section | None = None) -> str:
        output = server.output({"connection_options": keywords, "retry_limit": "no_retries", **(options or {})})
        rig.configure([rig.tail({"exit_on_eof": "on", "db": ""})], [output])
        rig.start()
        rig.exit_status()
        reasons = [letter["reason"] for letter in rig.ask("dead-letters", "list")]
        rig.ask("dead-letters", "purge", "--all")
        return " ".join(reasons)

    server.start()
    require("offers no TLS" in outcome("sslmode=require"), "it went without TLS")
    server.stop("fast")
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", "data/server.key", "-out", "data/server.crt"]
    server.run("openssl", "req", "-x509", *key, "-subj", "/CN=db", "-addext", "subjectAltName=IP:127.0.0.1")
    server.set("ssl=on")
    server.admit("hostssl")
    server.start()
    require("certificate" in outcome("sslmode=verify-full"), "it trusted a stranger")
    require("no encryption" in outcome("sslmode=disable"), "it used TLS against its orders")
    (rig.folder / ".pgpass").write_text(f"127.0.0.1:*:*:admin:{PASSWORD}\n")
    (rig.folder / ".pgpass").chmod(0o600)
    for keywords in ("", "sslmode=allow", f"sslmode=verify-full sslrootcert={server.folder}/data/server.crt"):
        require(not (reason := outcome(keywords, {"password": ""})), f"{keywords}: {reason}")
    require(server.ask("SELECT count(*) FROM fluentbit") == "3", "rows are missing")
    return "3 logins, 3 refusals"


def postgres_table_is_locked(rig: Rig) -> str:
    """An INSERT that was given up for waiting is cancelled, so tries don't pile up and then all commit."""
    server = Postgres(rig)
    server.set("max_prepared_transactions=1")
    server.start()
    server.ask("CREATE TABLE fluentbit (tag varchar, time timestamp, data jsonb)")
    server.ask("BEGIN; LOCK fluentbit; PREPARE TRANSACTION 'upkeep'")
    rig.append(numbered(0, 1))
    rig.configure([rig.tail()], [server.output({"net.io_timeout": "2s"})])
    rig.start()
    log = server.folder / "server.log"
    wait_until(lambda: "canceling statement" in log.read_text(), "the INSERT was left waiting")
    server.ask("ROLLBACK PREPARED 'upkeep'")
    server.wait_for(1)
    require(rig.stop() == 0, "the run ended badly")
    return f"{int(server.ask('SELECT count(*) FROM fluentbit')) - 1} duplicates"


def postgres_whose_fault(rig: Rig) -> str:
    """A sequence that has run out costs no row, and a row that a view refuses holds up no other."""
    server = Postgres(rig)
    server.start()
    server.ask(
        "CREATE SEQUENCE ids MAXVALUE 2; SELECT setval('ids', 2);"
        "CREATE TABLE kept (tag varchar, time timestamp, data jsonb, id bigint DEFAULT nextval('ids'));"
        "CREATE VIEW fluentbit AS SELECT * FROM kept WHERE data->>'log' NOT LIKE 'seq=1;%' WITH CHECK OPTION"
    )
    rig.append(numbered(0, 3))
    rig.configure([rig.tail()], [server.output()])
    rig.start()
    rig.wait_for_message("2200H")
    require("will try again" in rig.messages(), "good rows were given up")
    server.ask("ALTER SEQUENCE ids NO MAXVALUE")
    server.wait_for(2)
    require(rig.stop() == 0 and len(rig.ask("dead-letters", "show")) == 1, "the refused row is no dead letter")
    return "2 rows, 1 dead letter"


SCENARIOS: list[Scenario] = [
    postgres_restarts,
    postgres_rows,
    postgres_tls,
    postgres_table_is_locked,
    postgres_whose_fault,
]
