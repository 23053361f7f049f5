//! What the binary says of itself. `SCOREGATE_UPDATE=1 scripts/test descriptions` rewrites the kept copies.

use serde_json::Value;

use crate::rig::*;

fn assert_kept(file: &str, actual: &Value) {
    if std::env::var_os("SCOREGATE_UPDATE").is_some() {
        std::fs::write(source(file), format!("{actual:#}\n")).unwrap();
    }
    let kept: Value = serde_json::from_slice(&std::fs::read(source(file)).unwrap()).unwrap();
    assert!(kept == *actual, "{file} is out of date");
}

#[test]
fn the_openapi_document_is_the_kept_one_and_its_page_loads_nothing_from_elsewhere() {
    let gateway = Gateway::embedded(SUM);
    assert_kept("docs/openapi.json", &gateway.get("//openapi.json"));
    let page = text(&gateway.get("//reference"));
    assert_has(&page, "/boards/{board}/players/{player}/around");
    assert!(!page.contains("<script") && !page.contains("=\"http"));
}

#[test]
fn the_configurations_schema_is_the_kept_one() {
    assert_kept(
        "docs/scoregate.schema.json",
        &Site::new(Storage::Embedded, "").run("schema").exits(0).json(),
    );
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let script =
        "source <(scoregate completions bash); COMP_WORDS=(scoregate shadow promote --ac); COMP_CWORD=3
        _scoregate scoregate --ac promote; echo ${COMPREPLY[*]}";
    assert_eq!(Site::new(Storage::Embedded, "").shell(script).out, "--accept\n");
}
