"""BLEU as papers on Multi30k give it: lower-cased, normalised and tokenised as by Moses. Needs sacremoses.

python benchmarks/tokenised.py de OUTPUT test_2016_flickr.lc.norm.tok.de     # the reference is in data/task1/tok
"""

import sys
from pathlib import Path

import sacrebleu
import sacremoses

if __name__ == "__main__":
    language, *files = sys.argv[1:]
    outputs, references = (Path(name).read_text("utf-8").splitlines() for name in files)
    normaliser, tokenizer = sacremoses.MosesPunctNormalizer(language), sacremoses.MosesTokenizer(language)
    lines = [tokenizer.tokenize(normaliser.normalize(line.lower()), return_str=True) for line in outputs]
    print(sacrebleu.corpus_bleu(lines, [references], tokenize="none", force=True))
