import numpy as np
import pytest
from PIL import Image

from deepcover_lab.data.reading import read_data
from deepcover_lab.errors import InputError

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6), dtype="uint8")
GREY = Image.fromarray(PIXELS)


def save(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        GREY.save(folder / name, "PNG")


@pytest.mark.parametrize("shape", [(4, 6), (4, 6, 1), (4, 6, 3), (3, 4, 6), (24,), (None, None, 1), None])
def test_every_mode_gives_the_same_pixels(tmp_path, shape):
    for mode in ("L", "P", "LA", "RGB", "RGBA"):
        GREY.convert(mode).save(tmp_path / f"{mode}.PNG")
    GREY.convert("CMYK").save(tmp_path / "cmyk.tif")
    Image.fromarray(PIXELS.astype("uint16") * 257).save(tmp_path / "deep.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    GREY.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    data = read_data(tmp_path, input_shape=shape)
    x = np.moveaxis(data.x, 1, 3) if shape == (3, 4, 6) else data.x
    assert (len(x), x.dtype, data.y) == (8, np.uint8, None)
    assert (x.reshape(8, 4, 6, -1) == PIXELS[..., None]).all()


@pytest.mark.parametrize("shape", [(2, 2, 1), (4,), (4, 1)])
def test_images_are_resized_and_laid_on_white(tmp_path, shape):
    Image.new("L", (9, 7), 50).save(tmp_path / "a.png")
    Image.new("RGBA", (3, 3)).save(tmp_path / "b.png")
    assert read_data(tmp_path, input_shape=shape).x.reshape(2, 4).tolist() == [[50] * 4, [255] * 4]


def test_subfolders_are_classes_in_natural_order_and_strays_are_left_out(tmp_path):
    save(
        tmp_path, "10/a.png", "2/10.png", "2/9.png", "2/._9.png", "2/Thumbs.db", ".hidden/a.png", "cover.png"
    )
    Image.new("L", (6, 4), 7).save(tmp_path / "2/9.png")
    with pytest.warns(UserWarning, match="cover.png"):
        data = read_data(tmp_path)
    assert ([(x == 7).all() for x in data.x], data.y.tolist()) == ([True, False, False], [2, 2, 10])
    (tmp_path / "cover.png").unlink()
    save(tmp_path, "cat/a.png")
    assert read_data(tmp_path).y.tolist() == ["2", "2", "10", "cat"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["notes.txt"], "holds no images"),
        (["train/cat/a.png", "test/cat/a.png"], "two or more folders down"),
        (["a.png", "b.png", "small/a.png"], "outside its class subfolders"),
    ],
)
def test_doubtful_folders_are_refused(tmp_path, names, message):
    save(tmp_path, *names)
    with pytest.raises(InputError, match=message):
        read_data(tmp_path)


def test_damaged_image_is_named(tmp_path):
    (tmp_path / "bad.jpg").write_text("text")
    with pytest.raises(InputError, match="bad.jpg .* not a readable image"):
        read_data(tmp_path)
