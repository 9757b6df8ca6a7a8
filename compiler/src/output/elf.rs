//! The code as a relocatable ELF object, for `objdump` and other such tools.

use std::collections::HashMap;

use object::write::{Object, Relocation, StandardSection, Symbol as ElfSymbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationFlags, SymbolFlags, SymbolKind, SymbolScope,
    elf,
};

use super::{Code, DATA_ALIGNMENT, Symbol, Target};
use crate::{Error, Module, printable};

impl Code {
    /// Each function has a symbol with its name. What the runtime supplies is left undefined.
    pub fn to_elf(&self, module: &Module) -> Result<Vec<u8>, Error> {
        let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
        let (text, data) = (
            object.section_id(StandardSection::Text),
            object.section_id(StandardSection::ReadOnlyData),
        );
        object.set_section_data(text, &self.text[..], DATA_ALIGNMENT as u64);
        object.set_section_data(data, &self.data[..], DATA_ALIGNMENT as u64);
        for (index, function) in module.defined_functions().zip(&self.functions) {
            object.add_symbol(ElfSymbol {
                value: function.code.start.into(),
                size: function.code.len() as u64,
                kind: SymbolKind::Text,
                // Names need not be unique, so they cannot be global.
                scope: SymbolScope::Compilation,
                section: SymbolSection::Section(text),
                ..undefined(printable(&module.function_name(index)).to_string())
            });
        }
        let mut externals = HashMap::new();
        for relocation in &self.relocations {
            let (section, symbol, addend, r_type) = match relocation.target {
                Target::Data(to) => (text, object.section_symbol(data), to, elf::R_X86_64_PC32),
                Target::Text(to) => (data, object.section_symbol(text), to, elf::R_X86_64_PC32),
                Target::Symbol(symbol) => {
                    let name = || match symbol {
                        Symbol::Descriptor(shape) => format!("zonetop.descriptor.{shape}"),
                        Symbol::CardTable => "zonetop.card_table".into(),
                    };
                    (
                        text,
                        *externals
                            .entry(symbol)
                            .or_insert_with(|| object.add_symbol(undefined(name()))),
                        0,
                        elf::R_X86_64_32,
                    )
                }
            };
            let flags = RelocationFlags::Elf { r_type };
            let relocation = Relocation {
                offset: relocation.offset.into(),
                symbol,
                addend: addend.into(),
                flags,
            };
            object
                .add_relocation(section, relocation)
                .map_err(|error| Error::new(error.to_string()))?;
        }
        object.write().map_err(|error| Error::new(error.to_string()))
    }
}

fn undefined(name: String) -> ElfSymbol {
    ElfSymbol {
        name: name.into_bytes(),
        value: 0,
        size: 0,
        kind: SymbolKind::Data,
        scope: SymbolScope::Dynamic,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    }
}
