//! Clusters, passwords and TLS, and set-ups that cannot be right.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::rig::*;

/// Moves the slot of one of a node's sorted sets, as resharding does. Between its keys, the slot is split.
fn move_a_slot(nodes: &[Redis; 3], from: &Redis, to: &Redis) {
    let Some(key) = from.run::<Vec<String>>("KEYS", "*:ranks").pop() else { return };
    let slot: u16 = from.run("CLUSTER", ("KEYSLOT", key));
    let id = |node: &Redis| node.run::<String>("CLUSTER", "MYID");
    to.run::<()>("CLUSTER", ("SETSLOT", slot, "IMPORTING", id(from)));
    from.run::<()>("CLUSTER", ("SETSLOT", slot, "MIGRATING", id(to)));
    while let Some(key) = from.run::<Vec<String>>("CLUSTER", ("GETKEYSINSLOT", slot, 1)).pop() {
        from.run::<()>("MIGRATE", ("127.0.0.1", to.port(), key, 0, 10_000));
    }
    [to, from]
        .into_iter()
        .chain(nodes)
        .for_each(|node| node.run("CLUSTER", ("SETSLOT", slot, "NODE", id(to))));
}

#[test]
fn shards_spread_over_a_cluster_and_stay_right_while_slots_move() {
    let nodes = Redis::cluster();
    let hosts: Vec<_> = nodes.iter().map(|node| format!("127.0.0.1:{}", node.port())).collect();
    let settings = format!("{SUM}initial_layout = 'wide'\n{}", WIDE.replace("16", "48"));
    let gateway =
        Site::on(&new_database(), &format!("redis+cluster://{}", hosts.join(",")), &settings).serve();
    // Every round keeps the order, so each read has one right answer.
    let play = |round: i64| {
        gateway.submit_all(
            (1..=200).map(|rank| result(format!("{round}-{rank}"), &format!("p{rank}"), 1_000 - rank, round)),
        );
        let (found, rank) = (gateway.read(&format!("main/players/p{}", round % 200 + 1)), round % 200 + 1);
        assert_like(
            &found,
            serde_json::json!({ "rank": rank, "score": round * (1_000 - rank), "total": 200 }),
        );
    };
    play(1);
    assert!(nodes.iter().all(|node| !node.run::<Vec<String>>("KEYS", "*:wide:*:ranks").is_empty()));

    let (moved, (rounds, played)) = (AtomicBool::new(false), std::sync::mpsc::sync_channel(0));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let played = played;
            for step in 0..9 {
                played.recv().unwrap();
                move_a_slot(&nodes, &nodes[step % 3], &nodes[(step + 1) % 3]);
            }
            moved.store(true, Relaxed);
        });
        let rounds = rounds;
        (2..).take_while(|_| rounds.send(()).is_ok()).for_each(play);
    });
    assert!(moved.load(Relaxed));
    assert_eq!(gateway.diff("default")["verdict"], "identical");
    assert_eq!(text(&gateway.get("//metrics")).matches("\nscoregate_redis_memory_bytes{").count(), 3);
    assert_has(
        &gateway.site.run(&format!("serve --ranker {}", nodes[0].url())).exits(2).err,
        "redis+cluster://",
    );
}

#[test]
fn both_servers_can_demand_tls_and_a_password() {
    let (mut postgres, keys) = (Postgres::start(), Site::on("", "", ""));
    let (plain, folder) = (postgres.ask("database"), postgres.ask("folder"));
    keys.shell(&format!(
        "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        $new -subj /CN=authority -keyout ca.key -out ca.crt
        $new -subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
        psql -c \"ALTER ROLE scoregate PASSWORD 'p@ss/word'\" {plain}
        cp server.* {folder} && chown --reference {folder} {folder}/server.* && chmod 600 {folder}/server.*
        echo 'ssl = on' >> {folder}/postgresql.conf
        echo 'hostssl all all 127.0.0.1/32 scram-sha-256' > {folder}/pg_hba.conf"
    ));
    postgres.ask("crash");
    postgres.ask("start");
    let [authority, certificate, key] =
        ["ca.crt", "server.crt", "server.key"].map(|name| keys.path(name).display().to_string());
    let redis = Redis::start_with(&format!(
        "--port 0 --tls-port PORT --tls-cert-file {certificate} --tls-key-file {key} --tls-auth-clients no --requirepass p@ss/word"
    ));

    let ledger =
        format!("{}?sslmode=verify-full&sslrootcert={authority}", plain.replace('@', ":p%40ss%2Fword@"));
    let ranker = format!("rediss://:p%40ss%2Fword@127.0.0.1:{}", redis.port());
    let site = Site::on(&ledger, &ranker, SUM);
    let serve = |more: &str| {
        let mut command = site.command(&format!("serve {more}"));
        command.env("SSL_CERT_FILE", &authority).env("RUST_LOG", "debug");
        command
    };
    let gateway = site.launch(&mut serve(""));
    gateway.play("a=1");
    assert_eq!(gateway.top(), "1:a=1");
    assert!(!site.read("gateway.log").contains("Fword") && !site.read("gateway.log").contains("ss/word"));

    for (flag, url, reason) in [
        ("ranker", ranker.replace("word", "wrong"), "password"),
        ("ledger", ledger.replace("word", "wrong"), "password"),
        ("ledger", ledger.replace("127.0.0.1", "localhost"), "certificate"),
    ] {
        let refusal = Site::finish(&mut serve(&format!("--{flag} {url}"))).exits(2).err;
        assert!(refusal.contains(reason) && !refusal.contains("Fwrong"), "{refusal}");
    }
    let distrusting = site.launch(&mut site.command("serve"));
    wait_until("it says why", || text(&distrusting.layout("default")["error"]).contains("certificate"));
}

#[test]
fn a_second_process_on_one_sqlite_file_is_refused() {
    let mut gateway = Gateway::embedded(SUM);
    gateway.site.shell("ln -s ledger.db other.db");
    for line in ["serve", "serve --ledger sqlite://other.db"] {
        assert_has(&gateway.site.run(line).exits(2).err, "another process is using");
    }
    gateway.restart();
}

#[test]
fn an_evicting_redis_is_refused_at_the_start_and_reported_later() {
    let gateway = Gateway::on_servers(SUM);
    let unfit = || gateway.metric(r#"scoregate_redis_unfit{ranker="",node=""}"#);
    assert_eq!(unfit(), Some(0.0));
    gateway.site.redis().run::<()>("CONFIG", ("SET", "maxmemory-policy", "allkeys-lru"));
    assert_eq!(unfit(), Some(1.0));
    assert_has(
        &gateway.site.run("serve").exits(2).err,
        "line 3: ranker: its maxmemory-policy is allkeys-lru",
    );
}

#[test]
fn a_ledger_from_a_newer_version_is_refused() {
    for mut gateway in Gateway::on_both(SUM) {
        gateway.stop();
        gateway.site.sql(
            "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
            SELECT 9999, description, success, checksum, 0 FROM _sqlx_migrations WHERE version = 1",
        );
        assert_has(&gateway.site.run("serve").exits(2).err, "newer version of Scoregate");
    }
}

#[test]
fn a_redis_that_withholds_info_and_memory_serves_and_is_diffed() {
    for withholding in [
        "--user default on nopass ~* +@all -info -memory",
        "--rename-command INFO a --rename-command MEMORY b",
    ] {
        let redis = Redis::start_with(withholding);
        let gateway = Site::on(&new_database(), &redis.url(), &format!("{SUM}{WIDE}")).serve();
        assert_has(&gateway.site.read("gateway.log"), "its maxmemory-policy");
        gateway.play("a=1");
        let lacking =
            serde_json::json!({ "verdict": "identical", "cost": { "live": { "memory_bytes": null } } });
        assert_like(&gateway.diff("wide"), lacking);
        gateway.run("audit").exits(0);
        assert_eq!(gateway.metric(r#"scoregate_ranker_up{ranker=""}"#), Some(1.0));
    }
}

#[test]
fn a_login_that_takes_on_the_owners_role_serves() {
    let database = new_database();
    let name = database.rsplit('/').next().unwrap();
    let site = Site::on(&database.replace("scoregate@", &format!("{name}_login@")), "memory", SUM);
    site.shell(&format!(
        "psql -c 'CREATE ROLE {name}_owner; CREATE ROLE {name}_login LOGIN NOINHERIT IN ROLE {name}_owner;
            ALTER ROLE {name}_login SET role = {name}_owner; GRANT ALL ON SCHEMA public TO {name}_owner' {database}"
    ));
    let gateway = site.serve();
    gateway.play("a=1");
    assert_eq!(gateway.top(), "1:a=1");
}

#[test]
fn a_database_that_cannot_hold_every_name_is_refused() {
    let (first, site) = (new_database(), Site::on("", "memory", SUM));
    site.shell(&format!(
        "psql -c \"CREATE DATABASE {0}_latin TEMPLATE template0 ENCODING 'LATIN1'\" {first}",
        first.rsplit('/').next().unwrap()
    ));
    let site = Site::on(&format!("{first}_latin"), "memory", SUM);
    assert_has(
        &Site::finish(&mut site.bash("timeout 20 scoregate serve")).exits(2).err,
        "encoding is LATIN1",
    );
}

#[test]
fn another_programs_migrations_are_named_and_a_schema_keeps_the_two_apart() {
    for (storage, versions) in Storage::BOTH
        .into_iter()
        .flat_map(|storage| ["1", "1, 2, 3", "20260101120000"].map(|versions| (storage, versions)))
    {
        let site = Site::new(storage, SUM);
        let rows = versions.split(", ").map(|version| format!("({version}, 'add users', true, '', 0)"));
        let rows = rows.collect::<Vec<_>>().join(", ");
        site.write("ledger.db", "");
        site.sql(&format!(
            "CREATE TABLE _sqlx_migrations (version BIGINT PRIMARY KEY, description TEXT, success BOOLEAN,
                checksum BYTEA, execution_time BIGINT);
            INSERT INTO _sqlx_migrations VALUES {rows}"
        ));
        assert_has(&site.run("serve").exits(2).err, "another program keeps its migrations");
        if storage == Storage::Servers {
            site.shell(&format!("psql -c 'CREATE SCHEMA scores' {}", site.ledger));
            let apart =
                Site::on(&format!("{}?options=-csearch_path=scores", site.ledger), "memory", SUM).serve();
            apart.play("a=1");
            assert_eq!(apart.top(), "1:a=1");
        }
    }
}

/// Ubuntu 22.04 has systemd 249, which expands variables but lacks the specifier for this folder.
#[test]
fn the_systemd_unit_finds_its_configuration_by_a_variable() {
    let (site, unit) =
        (Site::new(Storage::Embedded, SUM), std::fs::read_to_string(source("deploy/scoregate.service")));
    let unit = unit.unwrap();
    let start = unit.lines().find_map(|line| line.strip_prefix("ExecStart=/usr/local/bin/")).unwrap();
    site.launch(&mut site.bash(&format!("CREDENTIALS_DIRECTORY=$PWD; exec {start}"))).play("a=1");
}
