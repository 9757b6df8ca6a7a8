//! Spills a large integer as a float's bits. `postcard` copies those whole, where it reads integers a
//! byte at a time, which took a tenth of an import.

use serde::{Deserialize, Deserializer, Serializer};

pub trait Word: Copy {
    fn bytes(self) -> [u8; 8];
    fn of(bytes: [u8; 8]) -> Self;
}

macro_rules! words {
    ($($integer:ty),*) => {$(
        impl Word for $integer {
            fn bytes(self) -> [u8; 8] {
                self.to_ne_bytes()
            }

            fn of(bytes: [u8; 8]) -> Self {
                Self::from_ne_bytes(bytes)
            }
        }
    )*};
}

words!(i64, u64);

pub fn serialize<S: Serializer>(word: &impl Word, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(f64::from_ne_bytes(word.bytes()))
}

pub fn deserialize<'de, D: Deserializer<'de>, T: Word>(deserializer: D) -> Result<T, D::Error> {
    f64::deserialize(deserializer).map(|float| T::of(float.to_ne_bytes()))
}
