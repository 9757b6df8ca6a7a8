//! One event of a Chrome trace. Writers disagree on the types of its fields, so any will do.

use std::borrow::Cow;
use std::fmt;
use std::hash::BuildHasher;

use anyhow::{Context, Result};
use foldhash::fast::FixedState;
use serde::Deserialize;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// Times past this, which is the year 2116 as a date, are refused; sums of two still fit.
pub(super) const MAX_NS: i64 = i64::MAX / 2;

pub(super) const MAX_FIELDS: usize = 1 << 16;

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an event object")]
pub(super) struct TraceEvent<'text> {
    #[serde(borrow)]
    pub ph: Value<'text>,
    pub name: Value<'text>,
    pub cat: Value<'text>,
    pub ts: Value<'text>,
    pub dur: Value<'text>,
    pub pid: Value<'text>,
    pub tid: Value<'text>,
    pub id: Value<'text>,
    pub id2: Value<'text>,
    pub scope: Value<'text>,
    pub args: Value<'text>,
    /// Only our own exports have it.
    pub zone: Value<'text>,
}

/// A JSON value that borrows its strings. Arrays, and objects in objects, are passed over.
#[derive(Default)]
pub(super) enum Value<'text> {
    #[default]
    Nothing,
    Integer(i64),
    Real(f64),
    Text(Cow<'text, str>),
    Object(Vec<(Value<'text>, Value<'text>)>),
}

impl<'text> TraceEvent<'text> {
    #[inline(always)]
    pub fn field(&mut self, key: &str) -> Option<&mut Value<'text>> {
        Some(match key {
            "ph" => &mut self.ph,
            "name" => &mut self.name,
            "cat" => &mut self.cat,
            "ts" => &mut self.ts,
            "dur" => &mut self.dur,
            "pid" => &mut self.pid,
            "tid" => &mut self.tid,
            "id" => &mut self.id,
            "id2" => &mut self.id2,
            "scope" => &mut self.scope,
            "args" => &mut self.args,
            "zone" => &mut self.zone,
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        let Self { ph, name, cat, ts, dur, pid, tid, id, id2, scope, args, zone } = self;
        for field in [ph, name, cat, ts, dur, pid, tid, id, id2, scope, args, zone] {
            field.set(Value::Nothing);
        }
    }
}

impl Value<'_> {
    /// Looking first spares nearly every value a call of the destructor.
    #[inline(always)]
    pub fn set(&mut self, value: Self) {
        match self {
            Self::Text(Cow::Owned(_)) | Self::Object(_) => *self = value,
            _ => std::mem::forget(std::mem::replace(self, value)),
        }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn str(&self) -> &str {
        self.text().unwrap_or_default()
    }

    /// Any name or number as text.
    pub fn label(&self) -> Cow<'_, str> {
        match self {
            Self::Integer(number) => number.to_string().into(),
            other => other.str().into(),
        }
    }

    /// Fractions are rounded.
    pub fn integer(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(*number),
            Self::Real(number) => Some(number.round() as i64),
            Self::Text(text) => Self::number_in(text).integer(),
            Self::Nothing | Self::Object(_) => None,
        }
    }

    pub fn unsigned(&self) -> Option<u64> {
        self.integer()?.try_into().ok()
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Integer(1))
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::Nothing)
    }

    /// Reads microseconds.
    pub fn nanoseconds(&self, key: &str) -> Result<i64> {
        let ns = match self {
            Self::Integer(us) => us.checked_mul(1000),
            // Apart from the whole, the fraction keeps all its precision.
            Self::Real(us) => Some(
                (*us as i64).saturating_mul(1000).saturating_add((us.fract() * 1e3).round() as i64),
            ),
            Self::Text(text) => return Self::number_in(text).nanoseconds(key),
            Self::Nothing | Self::Object(_) => None,
        };
        ns.filter(|ns| (-MAX_NS..=MAX_NS).contains(ns))
            .with_context(|| format!("`{key}` is missing, or is not a time in microseconds"))
    }

    /// A number for a process, thread or async id, which may be written as a name.
    pub fn identity(&self) -> u64 {
        match self {
            Self::Integer(number) if *number >= 0 => *number as u64,
            Self::Nothing => 0,
            Self::Object(fields) => fields.first().map_or(0, |(_, value)| value.identity()),
            // It stays within the integers that JSON readers hold exactly.
            other => other
                .unsigned()
                .unwrap_or_else(|| FixedState::default().hash_one(other.label()) >> 12),
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &Self)> {
        let fields = if let Self::Object(fields) = self { &fields[..] } else { &[] };
        fields.iter().map(|(key, value)| (key.str(), value))
    }

    pub fn get(&self, key: &str) -> &Self {
        self.fields().find(|field| field.0 == key).map_or(&Value::Nothing, |field| field.1)
    }

    fn number_in(text: &str) -> Value<'static> {
        let real = || text.parse().ok().filter(|real: &f64| real.is_finite()).map(Value::Real);
        text.parse().map(Value::Integer).ok().or_else(real).unwrap_or_default()
    }
}

impl<'de: 'text, 'text> Deserialize<'de> for Value<'text> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor { is_field: false })
    }
}

/// A key or a value in an object.
pub(super) struct Field<'text>(pub Value<'text>);

impl<'de: 'text, 'text> Deserialize<'de> for Field<'text> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor { is_field: true }).map(Self)
    }
}

struct ValueVisitor {
    is_field: bool,
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Value::Nothing)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
        Ok(Value::Integer(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
        Ok(Value::Integer(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self::Value, E> {
        Ok(value.try_into().map_or_else(|_| Value::Text(value.to_string().into()), Value::Integer))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        Ok(Value::Real(value))
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Self::Value, E> {
        Ok(Value::Text(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Self::Value, E> {
        Ok(Value::Text(value.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Value::Nothing)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        if self.is_field {
            return IgnoredAny.visit_map(map).map(|_| Value::Nothing);
        }
        let mut fields = Vec::new();
        while let Some((Field(key), Field(value))) = map.next_entry()? {
            if fields.len() == MAX_FIELDS {
                return Err(A::Error::custom(format!(
                    "an object has more than {MAX_FIELDS} fields"
                )));
            }
            fields.push((key, value));
        }
        Ok(Value::Object(fields))
    }
}
