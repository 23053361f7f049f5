//! One suite for the clients of every language, against a real gateway behind a faulty proxy. Each has a small
//! program that does what a line says, and answers in a line.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{ChildStdout, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::keys::add_key;
use crate::rig::*;
use crate::rules::CAP;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    RequestLost,
    AnswerLost,
    AnswerCut,
    Answered(&'static str),
}

const FAULTS: [Fault; 9] = [
    Fault::AnswerLost,
    Fault::Answered("502 Bad Gateway"),
    Fault::None,
    Fault::AnswerCut,
    Fault::Answered("429 Too Many Requests\r\nRetry-After: 0"),
    Fault::None,
    Fault::RequestLost,
    Fault::Answered("408 Request Timeout"),
    Fault::None,
];

/// One request to a connection.
fn carry(client: TcpStream, gateway: &str, requests: &AtomicUsize) -> std::io::Result<()> {
    let (mut reader, mut head, mut length) = (BufReader::new(&client), String::new(), 0);
    for line in reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()) {
        length = line
            .to_lowercase()
            .strip_prefix("content-length: ")
            .map_or(length, |bytes| bytes.parse().unwrap());
        if !line.to_lowercase().starts_with("connection:") {
            head += &format!("{line}\r\n");
        }
    }
    let (mut body, mut answer) = (vec![0; length], Vec::new());
    reader.read_exact(&mut body)?;
    let fault = FAULTS[requests.fetch_add(1, Relaxed) % FAULTS.len()];
    match fault {
        Fault::RequestLost => return Ok(()),
        Fault::Answered(status) => {
            return write!(
                &client,
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 6\r\n\r\n<html>"
            );
        }
        _ => {}
    }
    let mut server = TcpStream::connect(gateway)?;
    server.write_all(&[format!("{head}Connection: close\r\n\r\n").into_bytes(), body].concat())?;
    server.read_to_end(&mut answer)?;
    (&client).write_all(
        &answer[..if fault == Fault::AnswerLost {
            0
        } else {
            answer.len() - usize::from(fault == Fault::AnswerCut) * 9
        }],
    )
}

fn faulty_proxy(gateway: &str) -> (String, Arc<AtomicUsize>) {
    let (listener, gateway, requests) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), gateway.to_owned(), Arc::new(AtomicUsize::new(0)));
    let (url, counted) = (format!("http://{}", listener.local_addr().unwrap()), requests.clone());
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|client| drop(carry(client, &gateway, &counted)))
    });
    (url, requests)
}

struct Program(Child, Lines<BufReader<ChildStdout>>);

impl Program {
    fn tell(&mut self, command: &str, rest: impl std::fmt::Display) {
        writeln!(self.0.0.stdin.as_mut().unwrap(), "{command} {rest}").unwrap();
    }

    fn ask(&mut self, command: &str, rest: impl std::fmt::Display) -> String {
        self.tell(command, rest);
        self.1.next().expect("the program goes on").unwrap()
    }
}

/// `build` leaves what `run` runs.
fn conforms(build: &str, run: &str) {
    let site = Site::new(Storage::Embedded, &format!("{SUM}{CAP}where = {{ mode = ['capped'] }}"));
    site.shell(build);
    let (secret, address) =
        (add_key(&site, "admin", ""), format!("127.0.0.1:{}", scoregate_testbed::free_port()));
    let serve = || site.launch(&mut site.command(&format!("serve --listen {address}")));
    let (mut gateway, (proxy, requests)) = (serve(), faulty_proxy(&address));
    let start = |key: &str, patience: &str| {
        let settings = [("URL", proxy.as_str()), ("KEY", key), ("SPOOL", "spool"), ("PATIENCE", patience)];
        let mut child = Child::of(
            site.bash(&format!("exec {run}")).envs(settings).stdin(Stdio::piped()).stdout(Stdio::piped()),
        );
        let lines = BufReader::new(child.0.stdout.take().unwrap()).lines();
        Program(child, lines)
    };
    let (mut program, admin, odd) = (start(&secret, "60"), gateway.with_key(&secret), "zoë/\"1\"?#% 龍😀");

    // Every field arrives as it was meant, or the same result sent directly would be a conflict.
    let fields = json!({
        "match": "m", "team": "red", "outcome": "win", "duration_ms": 0, "device": "d", "account_created_at": time(-9), "version": 0,
        "links": { "ip": "192.0.2.1" }, "tags": { "map": odd },
    });
    let whole = with(result("whole", odd, (1 << 53) + 1, 0), fields);
    assert_eq!(program.ask("submit", &whole), "whole:accepted");
    assert_eq!(admin.submit(whole)["duplicate"], true);
    assert_eq!(program.ask("submit", result("whole", odd, 2, 0)), "conflict");
    assert_eq!(requests.load(Relaxed), 6, "a refusal is not sent again");

    let mut many: Vec<_> = (0..2_100).map(|id| result(id, "ana", 1, id)).collect();
    many.extend([
        result("bad", "", 1, 0),
        with(result("high", "eve", 500, 0), json!({ "tags": { "mode": "capped" } })),
    ]);
    let receipts: String = (0..2_100).map(|id| format!("{id}:accepted ")).collect();
    assert_eq!(program.ask("all", Value::from(many)), receipts + "invalid high:rejected");

    admin.request("PUT", "/players/ana/profile", r#"{"name":"Ana","level":7}"#).is(200);
    let seq = admin.submit(result("bo", "bo", 1, 0))["seq"].clone();
    let (first, second) = (format!("1:{odd}=9007199254740993"), "2:ana=2100(Ana)");
    assert_eq!(program.ask("top", &seq), format!("{first} {second}"));
    assert_eq!(program.ask("rank", format!("{seq} {odd}")), first);
    assert_eq!(program.ask("rank", format!("{seq} nobody")), "not_listed");
    assert_eq!(program.ask("around", format!("{seq} ana")), format!("{first} {second} 3:bo=1"));
    assert_eq!(program.ask("lookup", format!("{seq} ana")), second);

    // With the gateway down, it is killed while it tries, and then gives up, and then is refused.
    gateway.kill();
    let spooled = [
        result("s1", "cy", 10, 0),
        result("s2", "", 1, 0),
        with(result("s3", "cy", 20, 0), json!({ "replaces": "s1" })),
    ];
    spooled.iter().for_each(|result| assert_eq!(program.ask("add", result), "kept"));
    let before = requests.load(Relaxed);
    program.tell("flush", "");
    wait_until("it has tried", || requests.load(Relaxed) > before);
    drop(program);
    let mut program = start(&secret, "0");
    assert_eq!([program.ask("add", result("s4", "cy", 3, 0)), program.ask("flush", "")], ["kept", "failed"]);
    let gateway = serve();
    assert_eq!(start("sg_revoked", "60").ask("flush", ""), "unknown_key");

    // The next request is recorded, and its sender never learns of that.
    requests.store(0, Relaxed);
    assert_eq!(program.ask("flush", ""), "failed");
    drop(program);
    site.write("spool/0-damaged.json", "{\"id\":");
    let mut program = start(&secret, "60");
    assert_eq!(
        [program.ask("flush", ""), program.ask("flush", "")],
        ["invalid s1:accepted invalid s3:accepted s4:accepted", ""]
    );
    let admin = gateway.with_key(&secret);
    admin.submit(result("last", "bo", 1, 0));
    assert_eq!(admin.read("main/players/cy")["score"], 23);
    assert_eq!(site.shell("ls spool | sed 's/.*[.]//'").out, "refused\nrefused\n");
}

#[test]
fn the_rust_client_conforms() {
    conforms("true", "\"$(dirname \"$(command -v scoregate)\")/examples/conformance\"");
}

#[test]
fn the_go_client_conforms() {
    let build = format!(
        "here=$PWD; cd {}; HOME=$here CGO_ENABLED=0 GOCACHE={} go build -buildvcs=false -o $here/conformance ./internal/conformance",
        source("clients/go"),
        source("target/go")
    );
    conforms(&build, "./conformance");
}

#[test]
fn the_csharp_client_conforms() {
    let references = "-r:System.Net.Http -r:System.Runtime.Serialization -r:System.Xml";
    conforms(
        &format!(
            "mcs -langversion:7.2 {references} -out:conformance.exe {0}/*.cs {0}/Conformance/*.cs >&2",
            source("clients/csharp")
        ),
        "mono conformance.exe",
    );
}
