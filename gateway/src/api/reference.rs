//! The OpenAPI document as a page that needs no script and nothing from elsewhere.

use maud::{DOCTYPE, Markup, html};
use serde_json::Value;

use super::GAME;
use crate::http::Route;

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Text in which backticks mark code.
fn prose(text: &Value) -> Markup {
    html! {
        @for (place, part) in text.as_str().unwrap_or_default().split('`').enumerate() {
            @if place % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

fn either(choices: impl Iterator<Item = Markup>) -> Markup {
    html! { @for (place, choice) in choices.enumerate() { @if place > 0 { span.muted { " or " } } (choice) } }
}

fn shape(schema: &Value) -> Markup {
    let choices = [items(&schema["anyOf"]), items(&schema["oneOf"])].concat();
    let values = schema.get("const").map_or(items(&schema["enum"]), std::slice::from_ref);
    let kinds = if schema["type"].is_array() {
        items(&schema["type"])
    } else {
        std::slice::from_ref(&schema["type"])
    };
    let kind = |kind: &Value| match kind.as_str() {
        Some("array") if schema["items"].is_object() => html! { "list of " (shape(&schema["items"])) },
        Some("object") if schema["properties"].is_object() => fields(schema),
        Some("object") if schema["additionalProperties"].is_object() => {
            html! { "by name: " (shape(&schema["additionalProperties"])) }
        }
        Some("string") if schema["format"] == "date-time" => html! { "time" },
        other => html! { (other.unwrap_or("anything")) },
    };
    match schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        Some(name) => html! { a href={ "#" (name) } { (name) } },
        None if !values.is_empty() => either(values.iter().map(|value| html! { code { (value) } })),
        None if !choices.is_empty() && !schema["properties"].is_object() => either(choices.iter().map(shape)),
        None => either(kinds.iter().map(kind)),
    }
}

fn row(name: &str, required: bool, schema: &Value) -> Markup {
    html! { tr {
        th scope="row" { code { (name) } @if !required { span.muted { " optional" } } }
        td { @if schema["description"].is_string() { p { (prose(&schema["description"])) } } (shape(schema)) }
    } }
}

fn fields(schema: &Value) -> Markup {
    let is_required = |name: &str| items(&schema["required"]).iter().any(|required| required == name);
    html! { table { @for (name, field) in members(&schema["properties"]) { (row(name, is_required(name), field)) } } }
}

fn operation(route: &Route, operation: &Value) -> Markup {
    let query: Vec<_> =
        items(&operation["parameters"]).iter().filter(|parameter| parameter["in"] == "query").collect();
    html! { details id=(route.id) {
        summary { code { b { (route.method) } " " (route.path.trim_start_matches(GAME)) } span { (route.summary) } }
        @if let Some(role) = operation["security"][0]["key"][0].as_str() {
            p { "Needs the role " code { (role) } @if operation["security"][1].is_object() { ", or a player's token" } ". " (prose(&operation["description"])) }
        }
        @if !query.is_empty() {
            h3 { "Query" }
            table { @for given in query {
                (row(given["name"].as_str().unwrap_or_default(), given["required"] == true, &given["schema"]))
            } }
        }
        @for (_, body) in members(&operation["requestBody"]["content"]) { h3 { "Body" } (shape(&body["schema"])) }
        h3 { "Answers" }
        table { @for (status, answer) in members(&operation["responses"]) { tr {
            th scope="row" { (status) }
            td {
                (prose(&answer["description"])) ": "
                (either(members(&answer["content"]).map(|(_, body)| shape(&body["schema"]))))
            }
        } } }
    } }
}

pub(crate) fn page(routes: &[Route], document: &Value) -> Markup {
    html! { (DOCTYPE) html lang="en" {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { "Scoregate's HTTP API" }
            link rel="stylesheet" href="/assets/console.css";
            link rel="icon" href="/assets/icon.svg";
        }
        body { main.reference {
            h1 { "Scoregate's HTTP API" }
            p {
                "A game's routes are under " code { (GAME) } " and take " code { "Authorization: Bearer SECRET" }
                ". This page shows " a href="/openapi.json" { "openapi.json" } "."
            }
            @for group in routes.chunk_by(|a, b| a.group == b.group) {
                h2 { (group[0].group) }
                @for route in group {
                    (operation(route, &document["paths"][&route.path][route.method.as_str().to_lowercase()]))
                }
            }
            h2 { "Types" }
            @for (name, schema) in members(&document["components"]["schemas"]) {
                section id=(name) { h3 { (name) } p { (prose(&schema["description"])) } (shape(schema)) }
            }
        } }
    } }
}
