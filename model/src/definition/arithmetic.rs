//! Makes CEL's decimals fail where its whole numbers do. Left alone they give infinity or NaN, which a
//! comparison then takes for a pass or a breach.

use cel::common::ast::{CallExpr, Expr, operators};
use cel::common::functions::Function;
use cel::common::types::{CelDouble, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::parser::Macro;
use cel::{Env, ExecutionError, Value};

type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// Has the parser put a checked function, whose name no expression can spell, in each operator's place.
/// A check around the operator would double the depth of a tree, and with it the stack that it needs.
pub(super) fn checked(mut environment: Env) -> Env {
    let functions: [(_, Function); 4] = [
        (operators::ADD, |both| finite("add", &both, both[0].as_adder().map(|a| a.add(&*both[1])))),
        (operators::SUBSTRACT, |both| {
            finite("sub", &both, both[0].as_subtractor().map(|a| a.sub(&*both[1])))
        }),
        (operators::MULTIPLY, |both| finite("mul", &both, both[0].as_multiplier().map(|a| a.mul(&*both[1])))),
        (operators::DIVIDE, |both| finite("div", &both, both[0].as_divider().map(|a| a.div(&*both[1])))),
    ];
    for (operator, function) in functions {
        let name = format!("@{operator}");
        environment.add_overload(&name, &name, vec![DYN_TYPE, DYN_TYPE], function).expect("the name is new");
        let replace = Macro::global(operator, 2, move |parser, _, operands| {
            let call = CallExpr { func_name: name.clone(), target: None, args: std::mem::take(operands) };
            Ok(Some(parser.next_expr(Expr::Call(call))))
        });
        environment.add_macro(replace).expect("no operator has a macro");
    }
    environment
}

/// `outcome` is None where the left operand has no such operation.
fn finite<'b, 'v>(
    name: &'static str,
    both: &[CowVal<'_, 'v>],
    outcome: Option<Outcome<'_, 'v>>,
) -> Outcome<'b, 'v> {
    let operand = |place: usize| Value::try_from(&*both[place]).unwrap_or(Value::Null);
    let decimal = |value: &(dyn Val + 'v)| value.downcast_ref::<CelDouble>().map(|number| *number.inner());
    let outcome =
        outcome.ok_or_else(|| ExecutionError::UnsupportedBinaryOperator(name, operand(0), operand(1)))??;
    if decimal(&*outcome).is_none_or(f64::is_finite) {
        Ok(CowVal::Owned(outcome.into_owned()))
    } else if name == "div" && decimal(&*both[1]) == Some(0.0) {
        Err(ExecutionError::DivisionByZero(operand(0)))
    } else {
        Err(ExecutionError::Overflow(name, operand(0), operand(1)))
    }
}
