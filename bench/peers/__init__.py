"""One runner for each peer: `PEERS/NAME/bin/python -m bench.peers.NAME TASK EDGES [--out FILE.npy]`.

PEERS is a folder of virtual environments, made with `python -m venv PEERS/NAME`, which hold:

    cleora    pycleora==3.2.1 numpy scipy
    prone     nodevectors==0.1.23
    grape     grape
    pecanpy   pecanpy==2.0.9 "numpy<2"

EDGES is an undirected graph, two tab-separated ids a line. Runners import nothing from bigembed.
"""
