import dataclasses

import numpy as np
import pytest
import tensorflow as tf

from launch.cli.settings import parse_weights
from qa_models import models
from qa_models.training import settings as settings_module
from qa_models.training.ema import EMA
from qa_models.training.optimizer import learning_rate
from qa_models.training.settings import Settings, default_settings


def resolve(config, overrides, fine_tuning, accelerated=False):
    defaults = default_settings(config, fine_tuning, accelerated)
    return settings_module.resolve(config, overrides, defaults, fine_tuning)


def test_defaults_go_with_a_configs_class_and_not_its_name():
    Subclass = dataclasses.dataclass(frozen=True)(type("Mine", (models.TransformerConfig,), {}))
    Namesake = dataclasses.dataclass(frozen=True)(
        type("TransformerConfig", (models.ModelConfig,), {})
    )
    for fine_tuning in (False, True):
        assert resolve(Subclass(), {}, fine_tuning)[1].learning_rate < 1e-4
        assert resolve(Namesake(), {}, fine_tuning)[1].learning_rate > 1e-4


def test_an_accelerator_gets_xla_and_a_larger_batch():
    plain, fast = (resolve(models.PRESETS["rnet"], {}, False, on)[1] for on in (False, True))
    assert (plain.xla, fast.xla) == (False, True) and fast.batch_size > plain.batch_size


def test_a_weight_follows_a_files_name_unless_it_is_part_of_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "icons@2").touch()
    given = ["a.csv@3", "b@c.csv", "icons@2", "icons@2@.5", "tfds:squad/v1.1:train"]
    assert list(parse_weights(given).items()) == [
        ("a.csv", 3),
        ("b@c.csv", 1),
        ("icons@2", 1.5),
        (given[-1], 1),
    ]


def test_strings_are_read_as_their_fields_type():
    overrides = {"learning_rate": "1e-3", "keep_best": "True", "characters": "false", "seed": 3}
    overrides |= {"character_kernel_sizes": "3,5", "encoder": "cnn"}
    config, settings = resolve(models.PRESETS["bidaf"], overrides, fine_tuning=False)
    assert (settings.learning_rate, settings.keep_best, settings.seed) == (1e-3, True, 3)
    assert (config.character_kernel_sizes, config.characters) == ((3, 5), False)
    assert config.encoder == "cnn"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"learning_rat": "1"}, "Did you mean 'learning_rate'"),
        ({"vocabulary_size": "5"}, "Unknown setting"),
        ({"batch_size": "2.5"}, "batch_size must be a whole number"),
        ({"keep_best": "maybe"}, "true or false"),
        ({"epochs": 0}, "epochs must be above 0"),
        ({"learning_rate": "nan"}, "learning_rate must be above 0"),
        ({"held_out": 1}, "below 1"),
        ({"seed": -1}, "at least 0"),
        ({"dropout": 1}, "dropout must be"),
        ({"distractors": 8}, "less than group_size"),
        ({"crops": 1.5}, "crops must be at most 1"),
        ({"heads": 2}, "fine-tuning cannot change"),
    ],
)
def test_a_bad_setting_is_named(overrides, message):
    with pytest.raises(ValueError, match=message):
        resolve(models.PRESETS["compact"], overrides, fine_tuning=True)


def test_pretrained_weights_get_lower_rates():
    def rate(preset, fine_tuning):
        return resolve(models.PRESETS[preset], {}, fine_tuning)[1].learning_rate

    assert rate("transformer", True) <= rate("transformer", False) <= 1e-4
    assert rate("compact", True) < rate("compact", False)
    assert rate("qanet", False) < rate("compact", False)


@pytest.mark.parametrize("steps", [1, 2, 30, 5000])
def test_the_rate_warms_up_then_decays_and_every_step_learns(steps):
    settings = Settings(learning_rate=1.0)
    checked = np.unique(np.linspace(0, steps - 1, 51).round())
    rates = np.array([learning_rate(settings, step, step / steps) for step in checked])
    peak = rates.argmax()
    assert (rates[: max(1, len(rates) - 1)] > 0).all()
    assert (np.diff(rates[: peak + 1]) > 0).all() and (np.diff(rates[peak:]) < 0).all()
    if steps >= 30:
        assert checked[peak] <= min(100, steps / 10) and rates[peak] > 0.97 and rates[-1] < 0.01


def test_the_rate_holds_and_then_falls_by_the_data_or_the_clock():
    settings = Settings(learning_rate=1.0, hold=0.6)
    assert [learning_rate(settings, 500, share) for share in (0.2, 0.6)] == [1, 1]
    assert learning_rate(settings, 500, 0.8) == pytest.approx(0.5)
    assert learning_rate(settings, 500, 0.2, time_used=0.8) == pytest.approx(0.5)


def test_the_average_soon_forgets_the_start_and_then_keeps_its_decay():
    weight = tf.Variable(100.0)
    average = EMA([weight], decay=0.999)
    weight.assign(0.0)
    for step in range(10):
        average.update(step)
    assert abs(average.variables[0]) < 0.01
    weight.assign(1000.0)
    average.update(10**6)
    assert average.variables[0].numpy() == pytest.approx(1.0, abs=0.01)
