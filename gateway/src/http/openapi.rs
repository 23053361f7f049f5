//! The OpenAPI document, made from the types in the handlers' signatures.

use std::marker::PhantomData;

use axum::Json;
use axum::extract::State;
use axum::handler::Handler;
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};

use super::caller::Caller;
use super::input::{Params, Raw, Sent};
use super::jobs::{Job, Running};
use super::problem::Problem;
use super::{App, Result};
use crate::auth::Role;

/// What a handler takes or returns, which adds its part to the description of an operation.
pub(crate) trait Described {
    fn describe(operation: &mut Operation<'_>);
}

pub(crate) trait DescribedHandler<Arguments> {
    fn describe(operation: &mut Operation<'_>);
}

macro_rules! described_handlers {
    ($(($($argument:ident),*))*) => {$(
        impl<F, Answer, $($argument: Described),*> DescribedHandler<($($argument,)*)> for F
        where
            F: FnOnce($($argument),*) -> Answer,
            Answer: Future<Output: Described>,
        {
            fn describe(operation: &mut Operation<'_>) {
                $($argument::describe(operation);)*
                Answer::Output::describe(operation);
            }
        }
    )*};
}

described_handlers! { () (A) (A, B) (A, B, C) }

pub(crate) struct Operation<'a> {
    pub(crate) json: Value,
    parameters: Vec<Value>,
    answers: &'a mut SchemaGenerator,
}

/// Written out in place, since a type can require less when it is sent than when it is returned.
fn request_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().subschema_for::<T>().to_value()
}

/// A query has no null, only absence.
fn without_null(schema: &Value) -> Value {
    let is_null = |item: &Value| item.is_null() || item == "null" || item["type"] == "null";
    match schema {
        Value::Array(items) => items.iter().filter(|item| !is_null(item)).map(without_null).collect(),
        Value::Object(members) => members
            .iter()
            .filter(|(_, member)| !member.is_null())
            .map(|(name, member)| (name.clone(), without_null(member)))
            .collect(),
        other => other.clone(),
    }
}

impl Operation<'_> {
    pub(crate) fn needs(&mut self, role: Option<Role>) {
        self.json["security"] = json!([{ "key": role.as_slice() }]);
        self.can_refuse();
    }

    fn can_refuse(&mut self) {
        self.answers::<Problem>(
            "default",
            "Refused. Send it again after a 429 or a 503",
            "application/problem+json",
        );
    }

    fn takes_params<T: JsonSchema>(&mut self) {
        let all = without_null(&request_schema::<T>());
        for (name, schema) in all["properties"].as_object().into_iter().flatten() {
            let required = all["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            self.parameters
                .push(json!({ "name": name, "in": "query", "required": required, "schema": schema }));
        }
    }

    fn takes_body<T: JsonSchema>(&mut self) {
        let schema = request_schema::<T>();
        let required = schema.get("required").is_some();
        self.json["requestBody"] = json!({ "required": required, "content": { JSON: { "schema": schema } } });
    }

    pub(crate) fn answers<T: JsonSchema>(&mut self, status: &str, description: &str, kind: &str) {
        let answer = &mut self.json["responses"][status];
        answer["description"] = description.into();
        answer["content"][kind] = json!({ "schema": self.answers.subschema_for::<T>() });
    }
}

macro_rules! described {
    ($([$($generic:tt)*] $type:ty => |$operation:pat_param| $body:expr;)*) => {$(
        impl<$($generic)*> Described for $type {
            fn describe($operation: &mut Operation<'_>) {
                $body
            }
        }
    )*};
}

const JSON: &str = "application/json";

described! {
    [] State<App> => |_| {};
    [] Caller => |operation| operation.needs(None);

    [T: JsonSchema] Params<T> => |operation| operation.takes_params::<T>();

    [T: JsonSchema] Sent<T> => |operation| operation.takes_body::<T>();
    [T: JsonSchema] Raw<T> => |operation| operation.takes_body::<T>();
    [T: JsonSchema] Json<T> => |operation| operation.answers::<T>("200", "Done", JSON);
    [T: JsonSchema] Shown<T> => |operation| Json::<T>::describe(operation);
    [T: JsonSchema] Job<T> => |operation| {
        Json::<T>::describe(operation);
        operation.answers::<Running<'_>>("202", "Still running", JSON);
    };
    [T: Described] Result<T> => |operation| {
        T::describe(operation);
        operation.can_refuse();
    };
}

/// An answer that is already written, as one that borrows must be. `T` says what it holds.
pub(crate) struct Shown<T>(Response, PhantomData<fn() -> T>);

impl<T> Shown<T> {
    pub(crate) fn new(response: impl IntoResponse) -> Self {
        Self(response.into_response(), PhantomData)
    }

    pub(crate) fn json(value: impl Serialize) -> Self {
        Self::new(Json(value))
    }
}

impl<T> IntoResponse for Shown<T> {
    fn into_response(self) -> Response {
        self.0
    }
}

pub(crate) fn describe_api(routes: &[Route]) -> Value {
    let settings = SchemaSettings::draft2020_12()
        .for_serialize()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut answers, mut paths) = (settings.into_generator(), json!({}));
    for route in routes {
        let named = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let text = json!({ "type": "string", "minLength": 1 });
        let parameters =
            named.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": text }));
        let json = json!({ "operationId": route.id, "summary": route.summary, "tags": [route.group] });
        let mut operation = Operation { json, parameters: parameters.collect(), answers: &mut answers };
        (route.describe)(&mut operation);
        operation.json["parameters"] = operation.parameters.into();
        paths[&route.path][route.method.as_str().to_lowercase()] = operation.json;
    }
    let key = json!({ "type": "http", "scheme": "bearer", "description": "A key's secret. Each operation names the role that it needs." });
    let token = json!({ "type": "http", "scheme": "bearer", "description": "A player's token." });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Scoregate", "version": "1" },
        "paths": paths,
        "components": { "schemas": answers.take_definitions(true), "securitySchemes": { "key": key, "token": token } },
    })
}

/// Which layers a route has. Each costs every request to it several allocations.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Audience {
    Servers,
    /// Its answers can be long, and are compressed.
    Downloads,
    /// Compressed too, and open to the listed origins.
    Players,
}

impl Route {
    pub(crate) fn to(self, audience: Audience) -> Self {
        Self { audience, ..self }
    }
}

pub(crate) struct Route {
    pub(crate) method: Method,
    pub(crate) path: String,
    /// Generated clients name their functions after it, so it never changes.
    pub(crate) id: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) group: &'static str,
    pub(crate) audience: Audience,
    pub(crate) describe: fn(&mut Operation<'_>),
    pub(crate) handler: MethodRouter<App>,
}

pub(crate) fn route<H: Handler<T, App> + DescribedHandler<A>, T: 'static, A>(
    method: Method,
    path: &str,
    handler: H,
    id: &'static str,
    summary: &'static str,
) -> Route {
    let handler = on(MethodFilter::try_from(method.clone()).expect("a standard method"), handler);
    Route {
        method,
        path: path.into(),
        id,
        summary,
        group: "",
        audience: Audience::Servers,
        describe: H::describe,
        handler,
    }
}
