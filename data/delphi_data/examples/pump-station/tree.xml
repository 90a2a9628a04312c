<?xml version="1.0" encoding="UTF-8"?>
<!-- A fictional station. A quantity in study.yaml replaces the value of the event with its name. -->
<opsa-mef>
  <define-fault-tree name="pump_station">
    <define-gate name="station_fails">
      <or>
        <gate name="two_pumps_stop"/>
        <gate name="intake_lost"/>
      </or>
    </define-gate>
    <define-gate name="two_pumps_stop">
      <atleast min="2">
        <gate name="pump_1_stops"/>
        <gate name="pump_2_stops"/>
        <gate name="pump_3_stops"/>
      </atleast>
    </define-gate>
    <define-gate name="pump_1_stops">
      <or><basic-event name="pump_1_fails"/><gate name="no_power"/></or>
    </define-gate>
    <define-gate name="pump_2_stops">
      <or><basic-event name="pump_2_fails"/><gate name="no_power"/></or>
    </define-gate>
    <define-gate name="pump_3_stops">
      <or><basic-event name="pump_3_fails"/><gate name="no_power"/></or>
    </define-gate>
    <define-gate name="no_power">
      <or>
        <basic-event name="switch_room_floods"/>
        <and><basic-event name="grid_fails"/><basic-event name="generator_fails"/></and>
      </or>
    </define-gate>
    <define-gate name="intake_lost">
      <and><basic-event name="screen_blocks"/><basic-event name="crew_late"/></and>
    </define-gate>
  </define-fault-tree>
  <model-data>
    <define-basic-event name="pump_1_fails"><float value="0.02"/></define-basic-event>
    <define-basic-event name="pump_2_fails"><float value="0.02"/></define-basic-event>
    <define-basic-event name="pump_3_fails"><float value="0.05"/></define-basic-event>
    <define-basic-event name="grid_fails"><float value="0.2"/></define-basic-event>
    <define-basic-event name="generator_fails"><float value="0.08"/></define-basic-event>
    <define-basic-event name="switch_room_floods"><float value="0.01"/></define-basic-event>
    <define-basic-event name="screen_blocks"><float value="0.1"/></define-basic-event>
    <define-basic-event name="crew_late"><float value="0.3"/></define-basic-event>
  </model-data>
</opsa-mef>
