"""Delimited text as tools and people write it."""

import bz2
import gzip
import lzma
import re

import pyarrow as pa
import pytest

from bigembed.errors import InputError, OptionError
from bigembed.readers import blocks
from bigembed.readers.options import ReadOptions
from bigembed.readers.scan import LONGEST_LINE
from tests.readers.reading import read, write

PATH = [("a", "b"), ("b", "c")]
NUMBERS = [("1", "2"), ("2", "3")]
WEIGHTED = [("a", "b", 0.5), ("b", "c", 2.0)]

SAME_GRAPH = {
    "runs of blanks, no final newline": ("  a   b \nb\t c", PATH),
    "tabs that line up": ("a\t\tb\nb\tc\n", PATH),
    "old Mac line ends": ("a,b\rb,c\r", PATH),
    "doubled line ends": ("from,to\r\r\na,b\r\r\nb,c\r\r\n", PATH),
    "blanks after commas": ("from, to\na, b\nb, c\n", PATH),
    "pipes": ("a|b\nb|c\n", PATH),
    "double colons": ("1::2::5::978300760\n2::3::4::978300761\n", NUMBERS),
    "mark, comment, header, empty rows": ("\ufeff# export\r\nsrc,dst\r\n1,2\r\n\r\n2,3\r\n,\r\n", NUMBERS),
    "mark before data": ("\ufeff1 2\n2 3\n", NUMBERS),
    "remarks": ("a b # first\n% more\n#b a\nb c\n", PATH),
    "an edge that is commented out": ("src,dst\n1,2\n#7,8\n2,3\n", NUMBERS),
    "header in a comment": ("#target\tsource\nb\ta\nc\tb\n", PATH),
    "row numbers called #": ("#\tsource\ttarget\n1\ta\tb\n2\tb\tc\n", PATH),
    "title, decimal commas": ("Friendships, spring term\n\nSOURCE;TARGET;WEIGHT\na;b;0,5\nb;c;2\n", WEIGHTED),
    "title as wide as the data": ("Friendships, spring term\nsource,target\na,b\nb,c\n", PATH),
    "title over other names": ("Trips, 2024\n\nFahrer,Ziel\n1,2\n2,3\n", NUMBERS),
    "title over numbers": ("My small graph\n1 2\n2 3\n", NUMBERS),
    "title of two words": ("My graph\nsource target\na b\nb c\n", PATH),
    "title of one word": ("Friends\n\na,b\nb,c\n", PATH),
    "title of two lines": ("Edge list\nExported 2024-01-05\n\na\tb\nb\tc\n", PATH),
    "padded title": ("Report,,\n,,\nsource,target,weight\na,b,.5\nb,c,2\n", WEIGHTED),
    "two rows of names": ("Ends,,Values\nsource,target,weight\na,b,.5\nb,c,2\n", WEIGHTED),
    "units": ("node_1,node_2\n-,-\n1,2\n2,3\n", NUMBERS),
    "Excel's separator line": ("sep=;\na;b\nb;c\n", PATH),
    "columns in another order": ("weight,target,source\n0.5,b,a\n2,c,b\n", WEIGHTED),
    "things after other columns": ("note,stars,userId,movieId\nok,4,1,2\nbad,1,2,3\n", NUMBERS),
    "pandas index": (",source,target\n0,a,b\n1,b,c\n", PATH),
    "pandas index, other names": (",x1,left\n0,a,b\n1,b,c\n", PATH),
    "pandas without names": ("0,1,2\na,b,0.5\nb,c,2\n", WEIGHTED),
    "R's row names": ('"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n', PATH),
    "Gephi": ("Id,Source,Target,Type,Label,Weight\n7,a,b,Directed,,0.5\n9,b,c,Directed,,2\n", WEIGHTED),
    "Neo4j": (":START_ID,:TYPE,:END_ID\na,KNOWS,b\nb,KNOWS,c\n", PATH),
    "triples": ("head\trelation\ttail\na\tlikes\tb\nb\tlikes\tc\n", PATH),
    "twin names": ("protein1 protein2 score\na b 7\nb c 8\n", PATH),
    "names over numbers": ("Fahrer;Ziel\n1;2\n2;3\n", NUMBERS),
    "joined files": ("src,dst\n1,2\n\ufeffsrc,dst\n2,3\n", NUMBERS),
    "NetworkX, no attributes": ("a b {}\nb c {}\n", PATH),
    "NetworkX": ("a b {'x': 1, 'weight': 0.5}\nb c {'weight': np.float64(2.0), 'y': 'p q'}\n", WEIGHTED),
    "NetworkX, commas": ("a,b,{'x': 1, 'weight': 0.5}\nb,c,{'weight': 2}\n", WEIGHTED),
    "blanks and decimal commas": ("a b 0,5\nb c 2,0\n", WEIGHTED),
    "quoted decimal commas": ('a,b,"0,5"\nb,c,2\n', WEIGHTED),
    "exponents": ("a b 5E-01\nb c +2.\n", WEIGHTED),
    "cells of several lines": ('source,target,note\na,b,"one\nx,y\ntwo"\nb,c,\n', PATH),
    "a trailing separator": ("a,b,\nb,c,\n", PATH),
    "a third column of words": ("a b friend\nb c foe\n", PATH),
    "a third column of dates": ("a,b,2024-01-05\nb,c,2024-02-11\n", PATH),
    "KONECT with times": (
        "% sym posweighted\n% 2 3 3\n1 2\t0.5 1700000000\n2 3\t2 1700000009\n",
        [("1", "2", 0.5), ("2", "3", 2)],
    ),
    "KONECT, unweighted": ("% asym unweighted\n1 2 1 1700000000\n2 3 1 1700000009\n", NUMBERS),
    "a long preamble": ("# licence\n" * 30_000 + "1 2\n2 3\n", NUMBERS),
}


@pytest.mark.parametrize(("text", "edges"), SAME_GRAPH.values(), ids=SAME_GRAPH)
def test_dialects(tmp_path, text, edges):
    assert read(write(tmp_path / "edges.txt", text)).edges == edges


@pytest.mark.parametrize(
    ("separator", "edges"),
    [
        (" ", [("1", "4294967297"), ("9007199254740993", "18446744073709551617")]),
        (" ", [("9223372036854775807", "9223372036854775808"), ("-9223372036854775808", "-0")]),
        (" ", [("-1", "0"), ("+1", "1e3")]),
        (",", [("007", "7"), ("07", "7"), ("7", "7.0")]),
        ("\t", [("NA", "null"), ("null", "nan"), ("nan", "None")]),
        ("\t", [("NA", "null"), ("1", "2")]),
        ("\t", [("red fox", "red_fox"), ("red_fox", "gate 12")]),
        (",", [("red fox", "grey wolf"), ("old owl", "gate 12")]),
        ("\t", [("café", "木"), ("木", "дуб")]),
        ("\t", [('"Weird Al" Y', '5" nail'), ('"', "O'Neil")]),
        ("\t", [("Oak, north", "Elm, east"), ("Ash, west", "a;b")]),
        (";", [("Oak, north", "Elm, east"), ("Ash, west", "Fir, south")]),
        (" ", [("doc#a", "doc#b"), ("doc#b", "c#")]),
        (" ", [("#cats", "#dogs"), ("#dogs", "#pets")]),
        (",", [("#cats", "ann"), ("#dogs", "bo"), ("pets", "cy")]),
        ("\t", [("#N/A", "2"), ("2", "3")]),
        (" ", [("sp|P1|A", "sp|P2|B"), ("sp|P2|B", "sp|P3|C")]),
        (" ", [("0,0", "0,1"), ("0,1", "1,1")]),
        (" ", [("std::map", "std::pair"), ("std::pair", "std::tuple")]),
        (" ", [("node1", "node2"), ("node3", "node4")]),
        (",", [("user1", "item1"), ("user2", "item7")]),
        (",", [("Person A", "Person B"), ("Person C", "Person D")]),
        (" ", [("source", "a"), ("a", "target")]),
        (" ", [("dog", "cat"), ("from", "to"), ("cow", "hen")]),
    ],
)
def test_ids_come_back_exactly(tmp_path, separator, edges):
    assert read(write(tmp_path / "edges", "".join(f"{a}{separator}{b}\n" for a, b in edges))).edges == edges


@pytest.mark.parametrize("ash", ['"the ""big"" ash"', r'"the \"big\" ash"'])
def test_quotes(tmp_path, ash):
    path = write(tmp_path / "edges.csv", f'Source,Target\n"Oak, north",elm\nelm,{ash}\n')
    assert read(path).edges == [("Oak, north", "elm"), ("elm", 'the "big" ash')]


@pytest.mark.parametrize(
    ("text", "options", "weights"),
    [
        ('a,b,"1,234.5"\nb,c,"12,000"\n', {}, [1234.5, 12000]),
        ("a;b;1.234,5\nb;c;12.000\nc;d;1\xa0000\n", {}, [1234.5, 12000, 1000]),
        ("a;b;1,250\nb;c;7\n", {"decimal": "comma"}, [1.25, 7]),
        ("a;b;1,250\nb;c;7\n", {"decimal": "point"}, [1250, 7]),
        ("a b 0\nb c 2\n", {}, [0, 2]),
        ("a b 7\na b 7\n", {"weight": "count"}, [1, 1]),
        ("1 2 1700000000\n", {"weight": 3}, [1.7e9]),
        ("p,q,Mean Score,n\na,b,3,4\n", {"weight": "mean_score"}, [3]),
        ("#p q size\na b 3\n", {"weight": "size"}, [3]),
        ("a b {'km': 4}\nb c {}\n", {"weight": "km"}, [4, 1]),
    ],
)
def test_weights(tmp_path, text, options, weights):
    assert [edge[2] for edge in read(write(tmp_path / "edges", text), **options).edges] == weights


def test_a_tiny_weight_keeps_its_edge(tmp_path):
    assert all(edge[2] > 0 for edge in read(write(tmp_path / "edges", "a b 1e-60\nb c 1e-300\n")).edges)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b 2\na c -2\n", "line 2 .*negative"),
        ("a b 2\na c nan\n", "line 2 .*not a number"),
        ("a b nan\na c 2\n", "line 1 .*not a number"),
        ("a b 2\na c 1e99\n", "line 2 .*too large"),
        ("a b 3\nb c\n", "line 2 .*weight is missing"),
        ("a b\nb c 3\n", "line 2 .*3 fields where 2"),
        ("source,target\n1,2,0.5\n2,3,0.7\n", "line 2 .*3 fields where 2"),
        ("a,b\nb,c\nd\ne,f\n", "line 3 .*id is missing"),
        ("d\na,b\nb,c\n", "line 1 .*id is missing"),
        ("# c\r\n\r\na,b\r\n,c\r\n", "line 4 "),
        ('a,b\n"c,d\ne,f\n', "line 2 .*quote"),
        ('a,b\n"c,d\ne",f\n', "line 2 .*line break"),
        (b"a,b\nb,caf\xe9\n", "line 2 .*--encoding"),
        ("a\tb\r\nb\tc\r\n".encode("utf-16"), "--encoding utf-16"),
        ("a\tb\r\nb\tc\r\n".encode("utf-16-le"), "--encoding utf-16"),
        ("1 2 1700000000\n2 3 1700000450\n", "time.*--weight none"),
        ("1 2 1700000000123\n", "time"),
        ("1,2,20240131\n", "time"),
        ("a;b;1,250\nb;c;7\n", "line 1 .*--decimal"),
        ("a;b;1.250\nb;c;7\n", "line 1 .*--decimal"),
        ("from to\nto be\n", "--header or --no-header"),
        ("a likes b\nb likes c\n", "--source 1 --target 3"),
        ("0,a,b\n1,b,c\n", "--source 2 --target 3"),
        ("target,weight\na,1\n", "lacks a column"),
        ("a/b\nb/c\n", "--delimiter"),
        ("1 2 3 4\n2 3\n3 4 5\n4 1 5 6 7\n", "--format adjlist"),
        (",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n", "adjacency matrix"),
        ("name,a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n", "adjacency matrix"),
        ("0 1 0 0\n1 0 1 0\n0 1 0 1\n0 0 1 0\n", "adjacency matrix"),
        ("4 4\n2 3 4\n1 3\n1 2\n1\n", "METIS"),
        ('Creator "me"\ngraph\n[\n node [ id 0 ]\n]\n', "GML.*networkx"),
        ('<?xml version="1.0"?>\n<graphml>', "GraphML.*networkx"),
        ("% note\n*Vertices 3\n1 a\n", "Pajek.*networkx"),
        ('{"nodes": [], "links": []}', "JSON"),
        ("<!DOCTYPE html>\n<html>", "web page"),
        (b"PK\x03\x04" + bytes(40), "unpack"),
    ],
)
def test_refusals(tmp_path, text, message):
    path = write(tmp_path / "edges.txt", text)
    with pytest.raises(InputError, match=f"^{re.escape(str(path))}.*{message}"):
        read(path)


def test_options_override_what_would_be_assumed(tmp_path):
    path = write(tmp_path / "edges", "Fahrer,Ziel\na,b\nb,c\n")
    assumed = read(path)
    assert len(assumed.edges) == 3
    assert "pass --header" in assumed.notes
    assert read(path, header=True).edges == PATH
    assert read(path, source="ziel").edges == [("b", "a"), ("c", "b")]
    assert read(write(path, "x,y\n1,2\n"), header=False).edges == [("x", "y"), ("1", "2")]
    assert read(write(path, "# x y\n1 2\n2 3\n"), header=True).edges == NUMBERS
    assert read(write(path, "a -> b\nb -> c\n"), delimiter="->").edges == PATH
    assert read(write(path, "1 2 1700000000\n2 3 1700000450\n"), weight="none").edges == NUMBERS
    assert read(write(path, "a\tb\r\nb\tc\r\n".encode("utf-16")), encoding="utf-16").edges == PATH
    with pytest.raises(OptionError, match="no column 'size'; its columns are from, to"):
        read(write(path, "from,to\na,b\n"), weight="size")
    with pytest.raises(OptionError, match="--min-weight needs weights"):
        read(path, min_weight=2)
    with pytest.raises(OptionError, match="--encoding"):
        ReadOptions(encoding="klingon")


def test_description(tmp_path):
    result = read(write(tmp_path / "edges", "# one\nuser;movie;stars\n1;1;5\n# two\n2;1;3\n"))
    description = result.source.description
    assert (description["separator"], description["header"]) == ("semicolon", ["user", "movie", "stars"])
    assert description["columns"] == {"source": "user", "target": "movie"}
    assert "--weight stars" in result.notes
    assert result.counts == {"comments": 2}
    assert "--no-bipartite" in result.source.shared_id_error
    assert read(tmp_path / "edges", bipartite=False).source.shared_id_error is None
    assert read(tmp_path / "edges", bipartite=True).source.sides == ["user", "movie"]
    assert read(write(tmp_path / "out.x", "% bip unweighted\n1 1\n")).source.sides == ["source", "target"]
    assert "'2' and '2.0' are different" in read(write(tmp_path / "edges", "1,2.0\n2,3.0\n")).notes


def test_a_header_in_the_plural(tmp_path):
    result = read(write(tmp_path / "edges", "users,items\nann,tea\nbo,jam\n"))
    assert result.edges == [("ann", "tea"), ("bo", "jam")] and result.source.shared_id_error


def test_a_note_says_when_the_ends_were_only_assumed(tmp_path):
    log = write(tmp_path / "log", "session_id,user_id,url\ns1,u1,/a\ns2,u2,/a\n")
    assert "session_id and user_id were taken as the ends" in read(log).notes
    assert "as the ends" not in read(log, source="user_id", target="url").notes


def test_a_file_of_comments_has_no_edges(tmp_path):
    assert read(write(tmp_path / "edges", "# nothing\n")).edges == []


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_true_line_numbers_in_any_part(tmp_path, monkeypatch, end, pack):
    monkeypatch.setattr(blocks, "_SMALLEST_PART", 100)
    monkeypatch.setattr(blocks, "_COUNTED_SPAN", 777)
    lines = [("# note", "", f"{n} {n + 1}", f"{n} 7")[n % 4] for n in range(3000)]
    lines[1234] = lines[2998] = "oops"
    path = write(tmp_path / "edges", pack(end.join(lines).encode()))
    with pytest.raises(InputError, match="line 1235 "):
        read(path, memory=4000)
    result = read(path, memory=4000, skip_bad_lines=True)
    assert len(result.source.parts) == (8 if pack is bytes else 1)
    assert [re.search(r"line (\d+)", message)[1] for message in result.skipped] == ["1235", "2999"]
    assert (len(result.edges), result.counts) == (1498, {"comments": 750, "skipped_lines": 2})


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_archives(tmp_path, pack):
    text = "".join(f"{n}\t{n * n}\n" for n in range(20_000)).encode()
    whole = pack(text)
    assert read(write(tmp_path / "edges", whole + whole)).edges == 2 * read(write(tmp_path / "plain", text)).edges
    for size in (30, len(whole) // 2, len(whole) - 3):
        with pytest.raises(InputError, match="cut off"):
            read(write(tmp_path / "edges", whole[:size]), skip_bad_lines=True)


@pytest.mark.parametrize("memory", [2**20, 2**28])
@pytest.mark.parametrize("lines_above", [0, 50_000])
def test_a_long_line_is_refused(tmp_path, memory, lines_above):
    path = write(tmp_path / "edges", "1 2\n" * lines_above + "3 " + "x" * 2 * LONGEST_LINE + "\n4 5\n")
    with pytest.raises(InputError, match=f"line {lines_above + 1}: longer than 1.0 MiB"):
        read(path, memory=memory, skip_bad_lines=True)
