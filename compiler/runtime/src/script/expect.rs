//! Compares what happened with what a script expects.

use std::fmt::Display;

use wast::core::{NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::token::{F32, F64};
use wast::{WastArg, WastRet};
use zonetop_compiler::abi::Trap;

use crate::{Cause, Error, Reference, Value};

pub fn mismatch(expected: impl Display, got: impl Display) -> Error {
    Error::Request(format!("expected {expected}, got {got}"))
}

pub fn argument(argument: &WastArg<'_>) -> Result<Value, Error> {
    let WastArg::Core(argument) = argument else {
        return Err(Error::Request("component values are not supported".into()));
    };
    Ok(match argument {
        WastArgCore::I32(value) => Value::I32(*value),
        WastArgCore::I64(value) => Value::I64(*value),
        WastArgCore::F32(value) => Value::F32(value.bits),
        WastArgCore::F64(value) => Value::F64(value.bits),
        WastArgCore::V128(value) => Value::V128(u128::from_le_bytes(value.to_le_bytes())),
        WastArgCore::RefNull(_) => Value::Reference(Reference::Null),
        WastArgCore::RefExtern(value) | WastArgCore::RefHost(value) => {
            Value::Reference(Reference::Host(*value))
        }
    })
}

pub fn results(actual: &[Value], expected: &[WastRet<'_>]) -> Result<(), Error> {
    let fits = |(&actual, expected): (&Value, &WastRet<'_>)| matches!(expected, WastRet::Core(expected) if matches(actual, expected));
    if actual.len() == expected.len() && actual.iter().zip(expected).all(fits) {
        return Ok(());
    }
    let expected = expected.iter().map(|expected| match expected {
        WastRet::Core(expected) => format!("{expected:x?}"),
        other => format!("{other:?}"),
    });
    let expected = expected.collect::<Vec<_>>().join(", ");
    Err(mismatch(format!("[{expected}]"), format!("{actual:x?} (in hexadecimal)")))
}

pub fn trap(
    outcome: Result<Vec<Value>, Error>,
    expected: &str,
    is_expected: impl Fn(&Cause) -> bool,
) -> Result<(), Error> {
    match outcome {
        Err(Error::Trap { cause, .. }) if is_expected(&cause) => Ok(()),
        Err(error) => Err(mismatch(expected, error)),
        Ok(values) => Err(mismatch(expected, format!("{values:?}"))),
    }
}

/// Whether `cause` is what the suite calls `message`. Wording that the suite does not use stands
/// for any trap.
pub fn is_named(cause: &Cause, message: &str) -> bool {
    const NAMES: [(&str, Trap); 13] = [
        ("unreachable", Trap::Unreachable),
        ("out of bounds memory", Trap::MemoryOutOfBounds),
        ("out of bounds table", Trap::TableOutOfBounds),
        ("undefined element", Trap::TableOutOfBounds),
        ("out of bounds array", Trap::ArrayOutOfBounds),
        ("indirect call", Trap::SignatureMismatch),
        ("integer divide by zero", Trap::DivideByZero),
        ("integer overflow", Trap::IntegerOverflow),
        ("invalid conversion", Trap::InvalidConversion),
        ("uninitialized element", Trap::NullReference),
        ("null", Trap::NullReference),
        ("cast", Trap::CastFailure),
        ("unaligned atomic", Trap::UnalignedAtomic),
    ];
    match NAMES.iter().find(|(name, _)| message.starts_with(name)) {
        Some(&(_, trap)) => *cause == Cause::Code(trap),
        None => !matches!(cause, Cause::Internal(_) | Cause::UncaughtException),
    }
}

fn matches(actual: Value, expected: &WastRetCore<'_>) -> bool {
    match (actual, expected) {
        (_, WastRetCore::Either(choices)) => choices.iter().any(|choice| matches(actual, choice)),
        (Value::I32(actual), WastRetCore::I32(expected)) => actual == *expected,
        (Value::I64(actual), WastRetCore::I64(expected)) => actual == *expected,
        (Value::F32(bits), WastRetCore::F32(pattern)) => f32_matches(bits, pattern),
        (Value::F64(bits), WastRetCore::F64(pattern)) => f64_matches(bits, pattern),
        (Value::V128(bits), WastRetCore::V128(pattern)) => vector_matches(bits, pattern),
        (Value::Reference(actual), _) => reference_matches(actual, expected),
        _ => false,
    }
}

fn reference_matches(actual: Reference, expected: &WastRetCore<'_>) -> bool {
    use Reference::*;
    match expected {
        WastRetCore::RefNull(_) => actual == Null,
        WastRetCore::RefExtern(Some(value)) | WastRetCore::RefHost(value) => actual == Host(*value),
        WastRetCore::RefExtern(None) | WastRetCore::RefAny => {
            matches!(actual, I31(_) | Struct | Array | Host(_))
        }
        WastRetCore::RefEq => matches!(actual, I31(_) | Struct | Array),
        WastRetCore::RefFunc(_) => matches!(actual, Function(_)),
        WastRetCore::RefI31 => matches!(actual, I31(_)),
        WastRetCore::RefStruct => actual == Struct,
        WastRetCore::RefArray => actual == Array,
        _ => false,
    }
}

fn vector_matches(bits: u128, pattern: &V128Pattern) -> bool {
    fn all<T, const N: usize>(bits: u128, lanes: &[T; N], fits: impl Fn(u128, &T) -> bool) -> bool {
        lanes.iter().enumerate().all(|(index, lane)| fits(bits >> (index * 128 / N), lane))
    }
    match pattern {
        V128Pattern::I8x16(lanes) => all(bits, lanes, |bits, &lane| bits as i8 == lane),
        V128Pattern::I16x8(lanes) => all(bits, lanes, |bits, &lane| bits as i16 == lane),
        V128Pattern::I32x4(lanes) => all(bits, lanes, |bits, &lane| bits as i32 == lane),
        V128Pattern::I64x2(lanes) => all(bits, lanes, |bits, &lane| bits as i64 == lane),
        V128Pattern::F32x4(lanes) => all(bits, lanes, |bits, lane| f32_matches(bits as u32, lane)),
        V128Pattern::F64x2(lanes) => all(bits, lanes, |bits, lane| f64_matches(bits as u64, lane)),
    }
}

fn f32_matches(bits: u32, pattern: &NanPattern<F32>) -> bool {
    const QUIET_NAN: u32 = 0x7FC0_0000;
    match pattern {
        NanPattern::CanonicalNan => bits << 1 == QUIET_NAN << 1,
        NanPattern::ArithmeticNan => bits & QUIET_NAN == QUIET_NAN,
        NanPattern::Value(expected) => bits == expected.bits,
    }
}

fn f64_matches(bits: u64, pattern: &NanPattern<F64>) -> bool {
    const QUIET_NAN: u64 = 0x7FF8 << 48;
    match pattern {
        NanPattern::CanonicalNan => bits << 1 == QUIET_NAN << 1,
        NanPattern::ArithmeticNan => bits & QUIET_NAN == QUIET_NAN,
        NanPattern::Value(expected) => bits == expected.bits,
    }
}
