from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification

from taggers.neural.unpadding import ARCHITECTURES, unpadded

pytestmark = pytest.mark.xdist_group("torch")

SIZES = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 20}
MASK = (torch.arange(6) < torch.tensor([[6], [3], [1]])).long()


@pytest.mark.parametrize("head", [AutoModel, AutoModelForTokenClassification])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@torch.no_grad()
def test_only_the_padding_comes_out_differently(architecture, head):
    torch.manual_seed(0)
    model = head.from_config(AutoConfig.for_model(architecture, **SIZES)).eval()
    inputs = {"input_ids": torch.randint(3, 20, MASK.shape), "attention_mask": MASK}
    whole = model(**inputs)[0]
    with unpadded(model, MASK), ThreadPoolExecutor() as pool:
        spared = model(**inputs)[0]
        assert torch.allclose(pool.submit(model, **inputs).result()[0], whole, atol=1e-5)
    assert torch.allclose(spared[MASK == 1], whole[MASK == 1], atol=1e-5)
    assert not torch.allclose(spared[MASK == 0], whole[MASK == 0], atol=1e-5)
    assert torch.equal(model(**inputs)[0], whole)
