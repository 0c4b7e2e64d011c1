import math

import pytest
import torch
from torch.nn import functional as F

from blindside.errors import InputError
from blindside.models import Classifier, Preprocessing
from blindside.models.ensemble import Ensemble
from blindside.models.margin import MarginHead, MarginNetwork
from blindside.objectives import (
    Balanced,
    CrossEntropy,
    FeatureDecay,
    FeatureSimilarity,
    Goal,
    Logit,
    Rescaled,
    Softened,
)
from blindside.objectives.logits import cross_entropy
from tests import toys
from tests.attacks.presets import staged

GOAL = Goal(torch.tensor([0, 2]))


@pytest.mark.parametrize(("targeted", "sign"), [(True, 1), (False, -1)])
def test_logit_objectives_on_a_worked_example(targeted, sign):
    model, goal = Classifier(toys.Tint(2.0)), Goal(GOAL.labels, targeted)
    blue = torch.tensor([0.0, 0, 1]).view(1, 3, 1, 1).expand(2, 3, 4, 4)  # its logits are 2, 0, 0
    total = math.log(math.exp(2) + 2)
    assert (sign * CrossEntropy().bind(model, blue, goal)(blue)).tolist() == pytest.approx([total - 2, total])
    assert (sign * Logit().bind(model, blue, goal)(blue)).tolist() == [-2, 0]


@pytest.mark.parametrize("objective", [CrossEntropy(), Logit(), FeatureSimilarity(), FeatureDecay(noise=0)])
def test_copies_are_scored_as_if_they_came_one_by_one(objective):
    clean, first, second = (toys.random_images(seed=seed) for seed in range(3))
    loss = objective.bind(Ensemble([staged(0), staged(1)]), clean, GOAL)
    torch.testing.assert_close(loss(torch.cat([first, second])), torch.cat([loss(first), loss(second)]))


def test_feature_similarity_is_the_mean_cosine_at_each_members_layer():
    members, clean, other = [staged(0), staged(1)], toys.random_images(), toys.random_images(seed=1)
    loss = FeatureSimilarity(["layer1", "layer2"]).bind(Ensemble(members), clean, GOAL)
    stems = [torch.nn.Sequential(*list(one.network)[:end]) for one, end in zip(members, (1, 3), strict=True)]
    cosines = [F.cosine_similarity(stem(clean).flatten(1), stem(other).flatten(1)) for stem in stems]
    torch.testing.assert_close(loss(other), sum(cosines) / 2)


def test_feature_decay_passes_on_a_tenth_of_the_change_from_a_noisy_image():
    model, clean, other = staged(), toys.random_images(), toys.random_images(seed=1)
    stem, rest = torch.nn.Sequential(*list(model.network)[:3]), torch.nn.Sequential(*list(model.network)[3:])
    torch.manual_seed(0)
    logits = rest(0.1 * stem(other) + 0.9 * stem(clean + 0.05 * torch.randn_like(clean)))
    torch.manual_seed(0)
    loss = FeatureDecay().bind(model, clean, GOAL)(other)
    torch.testing.assert_close(loss, -F.cross_entropy(logits, GOAL.labels, reduction="none"))


def test_cross_entropy_keeps_the_labels_gradient_on_a_confident_model():
    logits = torch.tensor([[40.0, 0, 0]], requires_grad=True)
    cross_entropy(logits, torch.tensor([0])).backward()
    assert (logits.grad / logits.grad[0, 1]).tolist() == [pytest.approx([-2, 1, 1])]


def test_the_margin_applies_to_each_member_of_an_ensemble():
    model, images = Classifier(MarginNetwork(toys.Tint(), MarginHead(3, 3, margin=0.5))), toys.random_images()
    expected = -F.cross_entropy(model.with_margin(model(images), GOAL.labels), GOAL.labels, reduction="none")
    for surrogate in (model, Ensemble([model, model])):
        torch.testing.assert_close(CrossEntropy(margin=True).bind(surrogate, images, GOAL)(images), expected)
    assert (CrossEntropy().bind(model, images, GOAL)(images) > expected).all()


def test_balanced_members_pull_equally_however_confident():
    members = [Classifier(toys.Tint(3000), classes=toys.CLASSES).freeze(), toys.tiny_classifier()]
    images, goal = toys.random_images().requires_grad_(), Goal(torch.tensor([0, 2]))

    def gradient(objective, model):
        return torch.autograd.grad(objective.bind(model, images, goal)(images).sum(), images)[0].flatten(1)

    expected = sum(F.normalize(gradient(CrossEntropy(), one).double(), eps=0) for one in members)
    torch.testing.assert_close(gradient(Balanced(), Ensemble(members)), expected.float() / 2)
    scaled = -8 * Balanced().bind(Ensemble(members), images, goal)(images).sum()  # as a loss scaler does
    torch.testing.assert_close(torch.autograd.grad(scaled, images)[0].flatten(1), -4 * expected.float())


def test_balanced_gives_each_member_its_own_loss_and_weight():
    members, clean = [staged(0), staged(1)], toys.random_images()
    images, losses = toys.random_images(seed=1).requires_grad_(), [FeatureSimilarity("layer1"), Logit()]

    def gradient(objective, model):
        return torch.autograd.grad(objective.bind(model, clean, GOAL)(images).sum(), images)[0].flatten(1)

    first, second = (F.normalize(gradient(*pair), eps=0) for pair in zip(losses, members, strict=True))
    torch.testing.assert_close(
        gradient(Balanced(losses, [1, 0.5]), Ensemble(members)), first / 2 + second / 4
    )
    torch.testing.assert_close(gradient(Balanced(losses, [1, 0]), Ensemble(members)), first)
    with pytest.raises(InputError, match="2 losses, one for each surrogate, and was given 1"):
        Balanced(losses).check(members[0], targeted=False)
    with pytest.raises(InputError, match="not all 0"):
        Balanced(weights=[0, 0])


def test_rescaling_moves_the_clean_image_with_its_copies_and_draws_anew():
    model, clean = staged(), toys.random_images()
    copies = torch.cat([clean, clean])
    torch.manual_seed(0)
    similarity = Rescaled(FeatureSimilarity("layer1")).bind(model, clean, GOAL)
    torch.testing.assert_close(similarity(copies), torch.ones(4))
    logit = Rescaled(Logit()).bind(model, clean, GOAL)
    assert len({*logit(copies).tolist(), *logit(copies).tolist()}) == 8
    still, plain = (one.bind(model, clean, GOAL)(copies) for one in (Rescaled(Logit(), 1), Logit()))
    assert torch.equal(still, plain)


@pytest.mark.parametrize(
    "relu",
    [torch.nn.ReLU(), torch.nn.ReLU(True), torch.relu, torch.Tensor.relu_, torch.ops.aten.relu.default],
)
def test_softening_keeps_the_loss_and_gives_each_relu_a_sigmoid_slope(relu):
    class Rectified(toys.Tint):
        def forward(self, images):
            return super().forward(relu(images))

    model = Classifier(Rectified(1), Preprocessing(mean=(0.5,) * 3)).freeze()
    images = (toys.random_images() * torch.tensor([1, 0.6]).view(2, 1, 1, 1)).requires_grad_()

    def run(objective):
        losses = objective.bind(model, images, GOAL)(images)
        return losses, torch.autograd.grad(losses.sum(), images)[0]

    (loss, soft), (plain, hard) = run(Softened(Logit(), 0.5)), run(Logit())
    assert torch.equal(loss, plain)
    inputs = images.detach() - 0.5
    scale = 0.5 * inputs.square().mean((1, 2, 3), keepdim=True).sqrt()
    torch.testing.assert_close(soft, hard.amax((2, 3), keepdim=True) * (inputs / scale).sigmoid())
    assert torch.equal(run(Softened(Logit(), 0))[1], hard)
    assert not torch.allclose(soft, hard)
