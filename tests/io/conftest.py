import struct

import cv2
import numpy as np
import pydicom
import pytest
from hypothesis import strategies as st
from pydicom import uid
from pydicom.encaps import encapsulate

from fundusreg.geometry import Curved, Linear


@pytest.fixture(scope="session")
def picture():
    """Smooth colours, 96 × 64, with no symmetry."""
    coarse = np.random.default_rng(0).integers(20, 235, (4, 6, 3), np.uint8)
    return cv2.resize(coarse, (96, 64), interpolation=cv2.INTER_CUBIC)


@pytest.fixture(scope="session")
def linear():
    matrix = [[0.62, -0.21, 58.3], [0.23, 0.66, -20.7]]
    return Linear(matrix, fixed_size=(330, 290), moving_size=(260, 240))


@pytest.fixture(scope="session")
def curved(linear):
    bend = np.random.default_rng(1).normal(0, 0.002, (2, 4, 4))
    bend[1, 0, 2] = 0.03
    sizes = {"fixed_size": linear.fixed_size, "moving_size": linear.moving_size}
    return Curved(linear.matrix, bend, centre=(165, 145), half=170, **sizes)


@pytest.fixture(params=["linear", "curved"])
def transform(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def saved(transform, tmp_path):
    transform.save(tmp_path / "t.json")
    return tmp_path / "t.json"


@pytest.fixture(scope="session")
def write_dicom():
    """Write pixels, or `streams` of them coded in `syntax`, with a patient's details."""

    def write(path, pixels, syntax=uid.ExplicitVRLittleEndian, streams=None, **elements):
        data = pydicom.Dataset()
        data.file_meta = pydicom.FileMetaDataset()
        data.SOPClassUID = uid.OphthalmicPhotography8BitImageStorage
        data.PatientName, data.PatientID = "Private^Person", "PRIVATE-ID-0001"
        data.PatientBirthDate = "19310724"
        colour = "RGB" if pixels.ndim == 3 else "MONOCHROME2"
        data.set_pixel_data(pixels, colour, 8 * pixels.itemsize)
        if syntax == uid.RLELossless:
            data.compress(syntax)
        data.file_meta.TransferSyntaxUID = syntax
        if streams:
            data.PixelData = encapsulate([bytes(stream) for stream in streams])
            data["PixelData"].VR, data["PixelData"].is_undefined_length = "OB", True
            data.NumberOfFrames = len(streams)
        data.update(elements)
        data.save_as(path, enforce_file_format=True)
        return path

    return write


@pytest.fixture(scope="session")
def write_vol():
    def write(path, grey, spacing=(0.0118, 0.0118), eye=b"OD"):
        header = bytearray(2048)
        fields = (b"HSF-OCT-103", 8, 1, 4, 0.01, 0, 0.004, *grey.shape[::-1], *spacing, 30, 0, eye)
        struct.pack_into("<12s3i3d2i2did4sqii", header, 0, *fields, 0, 2, 256)
        header[140:155] = b"PRIVATE-ID-0001"
        path.write_bytes(header + grey.tobytes() + bytes(256 + 8 * 4 * 4))
        return path

    return write


@pytest.fixture(scope="session")
def write_heyex():
    """Write an export of one series for each (grey pixels, eye)."""

    def write(path, *series, spacing=(0.0118, 0.0118)):
        parts = []
        for number, (grey, eye) in enumerate(series):
            cv2.imwrite(str(path.with_name(f"A{number}.tif")), grey)
            parts.append(
                f"<Series><Laterality>{eye}</Laterality>"
                "<Image><ImageType><Type>OCT</Type></ImageType>"
                "<ImageData><ExamURL>B.tif</ExamURL></ImageData></Image>"
                "<Image><ImageType><Type>LOCALIZER</Type><LightSource>IR</LightSource></ImageType>"
                f"<OphthalmicAcquisitionContext><Width>{grey.shape[1]}</Width>"
                f"<Height>{grey.shape[0]}</Height><ScaleX>{spacing[0]}</ScaleX>"
                f"<ScaleY>{spacing[1]}</ScaleY></OphthalmicAcquisitionContext><ImageData>"
                rf"<ExamURL>file:///C:\Private Person\A{number}.TIF</ExamURL></ImageData></Image>"
                "</Series>"
            )
        path.write_text(
            "<HEDX><BODY><Patient><PatientID>PRIVATE-ID-0001</PatientID>"
            f"<LastName>Private</LastName><Study>{''.join(parts)}</Study></Patient></BODY></HEDX>"
        )
        return path

    return write


@pytest.fixture(scope="session")
def damaged():
    """A strategy: `data` with a few of its first `span` bytes changed, and perhaps cut short."""

    @st.composite
    def strategy(draw, data, span=1024):
        data = bytearray(data)
        places = st.integers(0, min(span, len(data)) - 1)
        for place, value in draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=6)):
            data[place] = value
        return bytes(data[: draw(st.none() | st.integers(0, len(data)))])

    return strategy
