"""How ops.Custom builds C++ files, and when it builds them again."""

import hashlib
import os
import shlex
import subprocess
import sys

import pytest

import mindcore as mc
from mindcore import ops

pytestmark = pytest.mark.skipif(mc.get_context("device_target") != "CPU", reason="CPU kernels")

SOURCE = """
#include "value.h"
extern "C" int Value(int, void** operands, int*, long**, const char**, void*, void*) {
  *static_cast<int*>(operands[0]) = VALUE;
  return 0;
}
"""
PROGRAM = """
import sys, mindcore
print(mindcore.ops.Custom(sys.argv[1] + ":Value", (), mindcore.int32, "aot")())
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MINDCORE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "custom"


@pytest.fixture
def source(tmp_path, cache):
    folder = tmp_path / os.fsdecode(b"-a b:'\"\\$(touch x);\xc3\xa9\xff")
    folder.mkdir()
    (folder / "value.h").write_text("#define VALUE 1\n")
    (folder / "value.cc").write_text(SOURCE)
    return folder / "value.cc"


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """Counts the libraries that the compiler has made."""
    log, compiler = tmp_path / "log", tmp_path / "compiler"
    compiler.write_text(f'#!/bin/sh\necho "$@" >> {shlex.quote(str(log))}\nexec c++ "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", shlex.quote(str(compiler)))
    return lambda: log.read_bytes().count(b" -shared ")


def operator(path):
    return ops.Custom(f"{path}:Value", (), mc.int32, "aot")


def value(path):
    return operator(path)().item()


def in_processes(path, count=1):
    command = [sys.executable, "-c", PROGRAM, path]
    started = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(count)]
    return [int(process.communicate()[0]) for process in started]


def test_ranks_build_once_and_a_damaged_entry_is_built_again(source, cache, builds):
    assert (in_processes(source, 3), builds()) == ([1, 1, 1], 1)
    (entry,) = cache.glob("*.so")
    whole = entry.read_bytes()
    library = whole[:-50]
    assert whole == library + b"mindcore-custom 1\n" + hashlib.sha256(library).digest()
    entry.write_bytes(whole[:5000])
    assert (value(source), builds()) == (1, 2)


def test_an_edited_header_is_seen_by_a_new_operator(source, builds):
    header = source.with_name("value.h")
    with_static = (
        "inline int& kept() {{ static int value = {}; return value; }}\n#define VALUE kept()"
    )
    header.write_text(with_static.format(1))
    old = operator(source)
    assert (old().item(), value(source), builds()) == (1, 1, 1)
    header.write_text(with_static.format(22))
    assert (old().item(), value(source), builds()) == (1, 22, 2)
    header.write_text(with_static.format(1))
    assert (value(source), builds()) == (1, 2)


def test_the_compiler_s_options_are_part_of_the_key(source, monkeypatch):
    source.with_name("value.h").write_text("#define VALUE (char(255) < 0)\n")
    monkeypatch.setenv("CXXFLAGS", "-fsigned-char")
    assert value(source) == 1
    monkeypatch.setenv("CXXFLAGS", "-funsigned-char")
    assert in_processes(source) == [0]


def test_a_cache_that_cannot_be_written_only_costs_time(source, monkeypatch):
    monkeypatch.setenv("MINDCORE_CACHE_DIR", str(source / "below a file"))
    assert value(source) == 1


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("#define VALUE undeclared", r"(?s)cannot compile .*value.cc:4.*undeclared"),
        ('#include "absent.h"', r"(?s)value.h:1.*absent.h"),
        ('extern "C" int elsewhere();\n#define VALUE elsewhere()', "undefined symbol: elsewhere"),
    ],
)
def test_errors_have_the_tool_s_text_and_pass(source, header, message):
    source.with_name("value.h").write_text(header)
    op = operator(source)
    with pytest.raises(RuntimeError, match=message):
        op()
    source.with_name("value.h").write_text("#define VALUE 3")
    assert op().item() == 3


def test_a_missing_compiler_is_named(source, monkeypatch):
    monkeypatch.setenv("CXX", "absent++ -O1")
    with pytest.raises(RuntimeError, match=r"needs a C\+\+ compiler, but there is no absent\+\+;"):
        value(source)
    monkeypatch.delenv("CXX")
    monkeypatch.setenv("PATH", str(source.parent))
    with pytest.raises(RuntimeError, match=r"no c\+\+ or g\+\+ or clang\+\+; install one, or set"):
        value(source)


def built(source, name, *flags):
    library = source.with_name(name)
    subprocess.run(["c++", "-shared", "-fPIC", *flags, source, "-o", library], check=True)
    return library


def test_a_library_needs_no_compiler_and_is_never_stale(source, monkeypatch):
    library = built(source, "value.so")
    monkeypatch.setenv("CXX", "absent++")
    monkeypatch.chdir(source.parent)
    assert value("value.so") == 1
    built(source, "new.so").replace(library)
    with pytest.raises(RuntimeError, match="has changed since this process loaded it"):
        value(library)


def test_a_library_that_cannot_be_loaded(source):
    with pytest.raises(RuntimeError, match=r"cannot load .*value\.h: file too short"):
        value(source.with_name("value.h"))


def test_a_library_with_another_header_s_init_is_refused(source):
    source.write_text(SOURCE + 'extern "C" int ValueInit() { return 0; }')
    with pytest.raises(NotImplementedError, match="name the source in place of a library"):
        value(built(source, "value.so"))


def test_our_header_takes_the_place_of_a_copy_of_mindspore_s(source):
    guard = "MINDSPORE_CCSRC_UTILS_CUSTOM_AOT_EXTRA_H"
    copy = f"#ifndef {guard}\n#define {guard}\nclass AotExtra;\n#endif\n"
    source.with_name("custom_aot_extra.h").write_text(copy)
    source.with_name("value.h").write_text(
        '#include "custom_aot_extra.h"\n'
        '#define VALUE static_cast<AotExtra*>(extra)->Attr<int64_t>("k")'
    )
    source.write_text(SOURCE.replace("void*) {", "void* extra) {"))
    assert operator(source).add_prim_attr("k", 7)().item() == 7


def test_the_white_list(source, monkeypatch):
    monkeypatch.setenv("MS_CUSTOM_AOT_WHITE_LIST", str(source.parent)[:-1])
    with pytest.raises(PermissionError, match="outside MS_CUSTOM_AOT_WHITE_LIST"):
        value(source)
    monkeypatch.setenv("MS_CUSTOM_AOT_WHITE_LIST", str(source.parents[1]))
    assert value(source) == 1
