import pytest
from support.media import recording
from support.openface import install_replay, made_up_output


@pytest.fixture
def given_to_openface(folder):
    """Sets up a stand-in for OpenFace. Calling the fixture gives the first frame of the last video that it got."""
    program = install_replay(folder / "openface", made_up_output())
    (folder / "openface/keeps").touch()
    folder.configure(streams={"openface": {"program": program}})
    return lambda: next(recording(folder / "openface/given.mp4").frames(30)).astype(int)
