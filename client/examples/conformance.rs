//! Answers the commands of `tests/e2e/conformance.rs`, one to a line.

use scoregate_client::{Client, Error, Outcome, Spool};
use serde_json::{Value, json};

fn told(outcome: Outcome) -> String {
    outcome.map_or_else(
        |problem| problem.code,
        |receipt| format!("{}:{:?}", receipt.id, receipt.verdict).to_lowercase(),
    )
}

fn row(entry: &Value) -> String {
    let shown = entry["profile"]["name"].as_str().map(|name| format!("({name})")).unwrap_or_default();
    format!("{}:{}={}{shown}", entry["rank"], entry["player"].as_str().unwrap_or_default(), entry["score"])
}

async fn answer(client: &Client, spool: &Spool, command: &str, rest: &str) -> Result<Vec<String>, Error> {
    let (sent, (seq, player)) =
        (serde_json::from_str::<Value>(rest).unwrap_or_default(), rest.split_once(' ').unwrap_or((rest, "")));
    let request = match command {
        "submit" => return Ok(vec![told(Ok(client.submit(&sent).await?))]),
        "all" => {
            return Ok(client
                .submit_all(sent.as_array().expect("an array"))
                .await?
                .into_iter()
                .map(told)
                .collect());
        }
        "add" => return spool.add(&sent).map(|()| vec!["kept".into()]),
        "flush" => {
            let mut all = Vec::new();
            return spool.flush(|outcome| all.push(told(outcome))).await.map(|()| all);
        }
        "top" => client.get(&["boards", "main", "top"]).query(&[("limit", 2)]),
        "rank" => client.get(&["boards", "main", "players", player]),
        "around" => client.get(&["boards", "main", "players", player, "around"]).query(&[("span", 1)]),
        _ => client
            .post(&["boards", "main", "lookup"])
            .json(&json!({ "players": [player, "nobody"] }))
            .repeatable(),
    };
    let page: Value = request.query(&[("min_seq", seq)]).send().await?;
    Ok(page["entries"].as_array().map_or(vec![row(&page)], |entries| entries.iter().map(row).collect()))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [url, key, folder, seconds] =
        ["URL", "KEY", "SPOOL", "PATIENCE"].map(|name| std::env::var(name).unwrap_or_default());
    let client = Client::new(&url, "arena")?
        .with_key(&key)
        .with_patience(std::time::Duration::from_secs(seconds.parse()?));
    let spool = Spool::open(client.clone(), folder)?;
    for line in std::io::stdin().lines() {
        let line = line?;
        let (command, rest) = line.split_once(' ').unwrap_or((&line, ""));
        match answer(&client, &spool, command, rest).await {
            Ok(parts) => println!("{}", parts.join(" ")),
            Err(Error::Refused(problem)) => println!("{}", problem.code),
            Err(_) => println!("failed"),
        }
    }
    Ok(())
}
