//! Makes a canister of a module: each function gets an update, named by its number, that calls it.
//!
//! An update mixes the function's results and all globals into the one exported global. `save` and
//! `load` give and take the globals as `i64`s, so that the reference can move them to a new instance.

use arbitrary::Unstructured;
use wasm_encoder::reencode::{self, Reencode, utils};
use wasm_encoder::{
    CodeSection, ConstExpr, ExportKind, ExportSection, Function, FunctionSection, GlobalSection,
    GlobalType, HeapType, InstructionSink, TypeSection,
};
use wasmparser::{
    CodeSectionReader, ExportSectionReader, FuncType, FunctionSectionReader, GlobalSectionReader,
    Parser, TypeSectionReader, ValType, Validator,
};

const WORD: wasm_encoder::ValType = wasm_encoder::ValType::I64;

pub fn add(wasm: &[u8], arguments: &mut Unstructured) -> Vec<u8> {
    let types = Validator::new().validate_all(wasm).expect("wasm-smith makes valid modules");
    let types = types.as_ref();
    let signature = |function| types[types.core_function_at(function)].unwrap_func().clone();
    let sink = types.global_count();
    let globals = (0..sink).map(|index| (index, types.global_at(index)));
    let mutable = globals.filter(|(_, it)| it.mutable && !it.content_type.is_reference_type());
    let mut updates = Updates {
        signatures: (0..types.function_count()).map(signature).collect(),
        globals: mutable
            .map(|(index, it)| (index, it.content_type))
            .chain([(sink, ValType::I64)])
            .collect(),
        first_type: types.core_type_count_in_module(),
        sink,
        arguments,
    };
    let mut module = wasm_encoder::Module::new();
    updates.parse_core_module(&mut module, Parser::new(0), wasm).expect("it is valid");
    module.finish()
}

struct Updates<'a, 'b> {
    signatures: Vec<FuncType>,
    globals: Vec<(u32, ValType)>,
    first_type: u32,
    sink: u32,
    arguments: &'a mut Unstructured<'b>,
}

type Done = Result<(), reencode::Error>;

impl Reencode for Updates<'_, '_> {
    type Error = std::convert::Infallible;

    fn parse_type_section(&mut self, types: &mut TypeSection, old: TypeSectionReader) -> Done {
        utils::parse_type_section(self, types, old)?;
        types.ty().function([], vec![WORD; self.words()]);
        types.ty().function(vec![WORD; self.words()], []);
        types.ty().function([], []);
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        new: &mut FunctionSection,
        old: FunctionSectionReader,
    ) -> Done {
        utils::parse_function_section(self, new, old)?;
        new.function(self.first_type).function(self.first_type + 1);
        self.signatures.iter().for_each(|_| _ = new.function(self.first_type + 2));
        Ok(())
    }

    fn parse_global_section(&mut self, new: &mut GlobalSection, old: GlobalSectionReader) -> Done {
        utils::parse_global_section(self, new, old)?;
        let sink = GlobalType { val_type: WORD, mutable: true, shared: false };
        new.global(sink, &ConstExpr::i64_const(0));
        Ok(())
    }

    fn parse_export_section(&mut self, new: &mut ExportSection, _: ExportSectionReader) -> Done {
        new.export("heap", ExportKind::Memory, 0).export("sink", ExportKind::Global, self.sink);
        let updates = (0..self.signatures.len()).map(|it| format!("canister_update {it}"));
        let names = ["save".into(), "load".into()].into_iter().chain(updates);
        for (name, function) in names.zip(self.signatures.len() as u32..) {
            new.export(&name, ExportKind::Func, function);
        }
        Ok(())
    }

    fn parse_code_section(&mut self, code: &mut CodeSection, old: CodeSectionReader) -> Done {
        utils::parse_code_section(self, code, old)?;
        code.function(&self.save()).function(&self.load());
        for (function, signature) in (0..).zip(self.signatures.clone()) {
            code.function(&self.update(function, &signature));
        }
        Ok(())
    }
}

impl Updates<'_, '_> {
    fn words(&self) -> usize {
        self.globals.iter().map(|&(_, ty)| lanes(ty).len()).sum()
    }

    fn save(&self) -> Function {
        let mut save = Function::new([]);
        for &(global, ty) in &self.globals {
            lanes(ty).for_each(|lane| to_word(save.instructions().global_get(global), ty, lane));
        }
        save.instructions().end();
        save
    }

    fn load(&self) -> Function {
        let (mut load, mut word) = (Function::new([]), 0);
        let mut body = load.instructions();
        for &(global, ty) in &self.globals {
            body.local_get(word);
            match ty {
                ValType::I32 => body.i32_wrap_i64(),
                ValType::F32 => body.i32_wrap_i64().f32_reinterpret_i32(),
                ValType::F64 => body.f64_reinterpret_i64(),
                ValType::V128 => body.i64x2_splat().local_get(word + 1).i64x2_replace_lane(1),
                _ => body.nop(),
            };
            body.global_set(global);
            word += lanes(ty).len() as u32;
        }
        body.end();
        load
    }

    fn update(&mut self, function: u32, signature: &FuncType) -> Function {
        let mut update = Function::new([]);
        let mut body = update.instructions();
        signature.params().iter().for_each(|&ty| self.push_argument(&mut body, ty));
        body.call(function);
        signature.results().iter().rev().for_each(|&ty| self.mix(&mut body, ty));
        body.call(self.signatures.len() as u32);
        (0..self.words()).for_each(|_| self.mix(&mut body, ValType::I64));
        body.end();
        update
    }

    fn push_argument(&mut self, body: &mut InstructionSink, ty: ValType) {
        // Of any magnitude, so that many are good addresses.
        let (bits, shift): (u64, u32) = self.arguments.arbitrary().unwrap_or_default();
        let number = bits >> (shift % 64);
        match ty {
            ValType::I32 => body.i32_const(number as i32),
            ValType::I64 => body.i64_const(number as i64),
            ValType::F32 => body.f32_const(f32::from_bits(bits as u32).into()),
            ValType::F64 => body.f64_const(f64::from_bits(bits).into()),
            ValType::V128 => body.v128_const(i128::from(bits) << 61 | i128::from(number)),
            ValType::Ref(it) if it.is_extern_ref() => body.ref_null(HeapType::EXTERN),
            ValType::Ref(_) => body.ref_null(HeapType::FUNC),
        };
    }

    fn mix(&self, body: &mut InstructionSink, ty: ValType) {
        to_word(body, ty, 1);
        body.global_get(self.sink).i64_const(31).i64_mul().i64_add().global_set(self.sink);
    }
}

fn lanes(ty: ValType) -> std::ops::Range<u8> {
    0..1 + u8::from(ty == ValType::V128)
}

fn to_word(body: &mut InstructionSink, ty: ValType, lane: u8) {
    match ty {
        ValType::I32 => body.i64_extend_i32_u(),
        ValType::I64 => body.nop(),
        ValType::F32 => body.i32_reinterpret_f32().i64_extend_i32_u(),
        ValType::F64 => body.i64_reinterpret_f64(),
        ValType::V128 => body.i64x2_extract_lane(lane),
        ValType::Ref(_) => body.ref_is_null().i64_extend_i32_u(),
    };
}
