//! Whether bytes from outside are a message of some schema.

use skidway_record::MAX_DEPTH;
use skidway_record::json::MAX_VALUES;

use crate::Error;
use crate::schema::{Kind, Schema};
use crate::wire::{Reader, Wire};

impl Schema {
    /// Fields that the schema doesn't know pass, as they may come from a later version.
    pub fn check(&self, message: &[u8]) -> Result<(), Error> {
        self.check_at(message, 0, &mut 0)
    }

    fn check_at(&self, message: &[u8], depth: usize, count: &mut usize) -> Result<(), Error> {
        *count += 1;
        if depth > MAX_DEPTH {
            return Err(Error::TooDeep);
        } else if *count > MAX_VALUES {
            return Err(Error::TooManyValues);
        }
        let mut reader = Reader(message);
        while !reader.0.is_empty() {
            let (number, wire) = reader.field()?;
            let Some(field) = self.field(number) else { continue };
            match (field.kind, wire) {
                (Kind::Nested(schema), Wire::Bytes(bytes)) => schema.check_at(bytes, depth + 1, count)?,
                (kind, wire) if kind.fits(wire) => {}
                (kind, Wire::Bytes(packed)) if field.repeats => {
                    let mut packed = Reader(packed);
                    while !packed.0.is_empty() {
                        kind.unpack()(&mut packed)?;
                    }
                }
                _ => return Err(Error::BadField(field.name)),
            }
        }
        Ok(())
    }
}
