from flawline.clock import ManualClock
from flawline.trouble import Alarms, Trouble


def announced(alarms):
    return [(trouble.sentence, active) for trouble, active in alarms.changes()]


def test_an_alarm_is_announced_once_for_each_cause_whatever_its_sentence():
    alarms, heard = Alarms(ManualClock().now_s), []
    for sentence, cause in [("1 lost", "read"), ("two lost", "read"), ("unplugged", "open"), ("3 lost", "read")]:
        alarms.report(Trouble("camera", sentence, cause))
        heard += announced(alarms)
    assert (heard, alarms.standing) == ([("1 lost", True), ("unplugged", True)], {"camera": "3 lost"})
    alarms.clear("camera")
    assert announced(alarms) == [("3 lost", False)]
    alarms.report(Trouble("camera", "4 lost", "read"))
    assert announced(alarms) == [("4 lost", True)]


def test_trouble_that_came_and_went_between_two_looks_is_still_announced():
    alarms = Alarms(ManualClock().now_s)
    alarms.set("frozen", Trouble("frozen", "One picture."))
    alarms.set("frozen", None)
    assert (announced(alarms), announced(alarms)) == ([("One picture.", True), ("One picture.", False)], [])


def test_a_mishap_stands_until_it_has_not_recurred_for_a_while():
    clock = ManualClock()
    alarms, heard = Alarms(clock.now_s), []
    for _ in range(3):
        alarms.report(Trouble("gap", "Unseen."), for_s=10)
        clock.sleep(8)
        heard += announced(alarms)
    assert (heard, alarms.standing) == ([("Unseen.", True)], {"gap": "Unseen."})
    clock.sleep(3)
    assert (announced(alarms), alarms.standing) == ([("Unseen.", False)], {})
